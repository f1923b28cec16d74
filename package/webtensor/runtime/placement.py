"""Decides which pending nodes run on the GPU."""

import sys

from webtensor.compiler.gpu_types import nbytes
from webtensor.graph.dtypes import DEFAULTS, INT32, gpu_type
from webtensor.graph.elementwise import Cast
from webtensor.graph.matmul import Matmul
from webtensor.graph.movement import Strided
from webtensor.graph.node import Node
from webtensor.graph.primitive import Primitive
from webtensor.runtime import devices
from webtensor.runtime.fallbacks import count_fallback, warn_once
from webtensor.runtime.gpu import Gpu
from webtensor.runtime.sharding import can_shard
from webtensor.runtime.shards import Join

_IN_BROWSER = sys.platform == "emscripten"

# `auto`'s thresholds, in element operations. Pyodide's NumPy has no SIMD and no BLAS.
_WORTH_A_DISPATCH = 1 << 12
_WORTH_A_GPU = 1 << 19 if _IN_BROWSER else 1 << 21
_WORTH_A_SOFTWARE_MATMUL = 1 << 26


def place(nodes: list[Node], max_bytes: int | None = None) -> list[bool]:
    """For each node, whether it runs on the GPU. Past `max_bytes`, it has to work in shards."""
    names = {node.device for node in nodes}
    if not any(map(devices.is_gpu, names)) and not ("auto" in names and _gpu_is_faster(nodes)):
        return [False] * len(nodes)
    return [node.device != "cpu" and _runs_on_gpu(node, max_bytes) for node in nodes]


def count_fallbacks(nodes: list[Node]) -> None:
    """Counts those of these CPU nodes that belong to a GPU.

    Viewing data, and converting it from a dtype that the GPU lacks, is how it gets there.
    """
    for node in nodes:
        if node.op is None or not devices.is_gpu(node.device):
            continue
        arrives = isinstance(node.op, Cast) and not gpu_type(node.inputs[0].dtype)
        if not (arrives or isinstance(node.op, Strided | Join)):
            count_fallback(node.op.name, _obstacle(node))


def explain_auto(found: Gpu | str) -> str:
    if isinstance(found, str):
        return f"Everything runs on NumPy. {found}"
    if not found.backend.adapter.software:
        return "Large work runs on the GPU, and small work on NumPy."
    if _IN_BROWSER:
        return (
            "The adapter is software, so it gets only large matrix products. The rest is NumPy's."
        )
    return "The adapter is software and slower than NumPy, so everything runs on NumPy."


def _runs_on_gpu(node: Node, max_bytes: int | None = None) -> bool:
    assert node.op is not None
    oversize = max_bytes is not None and max(map(nbytes, (node, *node.inputs))) > max_bytes
    if oversize and not can_shard(node.op):
        return False
    return node.op.runs_on_gpu(*[operand.dtype for operand in node.inputs])


def _obstacle(node: Node) -> str:
    if _runs_on_gpu(node):
        limit = devices.open_gpu().target.max_bytes
        return f"an array is larger than the {limit:,} bytes that this GPU can bind"
    assert node.op is not None
    if _has_no_kernel(node.op, len(node.inputs)):
        return "only NumPy implements it"
    dtypes = [each.dtype for each in (*node.inputs, node)]
    for dtype in dtypes:
        if gpu_type(dtype) is None:
            return f"the GPU has no {dtype}; convert with .astype(wt.{DEFAULTS[dtype.kind]})"
    return f"no kernel takes {' with '.join(map(str, dtypes[:-1]))}"


def _has_no_kernel(op: Primitive, arity: int) -> bool:
    if isinstance(op, Cast) or not arity:  # Their result's dtype is part of the operation.
        return False
    return not any(op.runs_on_gpu(*[dtype] * arity) for dtype in (*DEFAULTS.values(), INT32))


def _gpu_is_faster(nodes: list[Node]) -> bool:
    """Small work never opens the adapter, which takes a noticeable time."""
    capable = products = doubles = resident = 0
    example = None
    for node in nodes:
        if node.op is None or node.device != "auto":
            continue
        resident += sum(x.size for x in node.inputs if x.op is None and x.host is None)
        work = node.op.work(node.shape, *[operand.shape for operand in node.inputs])
        if work < _WORTH_A_DISPATCH:
            continue
        if _runs_on_gpu(node):
            capable += work
            products += work if isinstance(node.op, Matmul) else 0
        elif node.dtype in ("float64", "complex128"):
            doubles, example = doubles + work, node
    if max(capable, doubles) < _WORTH_A_GPU and resident < _WORTH_A_DISPATCH:
        return False
    gpu = devices.find_gpu()
    if isinstance(gpu, str):
        return False
    if not gpu.backend.can_block():
        return resident > 0
    if gpu.backend.adapter.software:
        return _IN_BROWSER and products >= _WORTH_A_SOFTWARE_MATMUL
    if example and example.op and doubles >= _WORTH_A_GPU:
        warn_once(example.op.name, _obstacle(example))
    return capable >= _WORTH_A_GPU or resident >= _WORTH_A_DISPATCH
