"""Decides which pending nodes run on a GPU: by their devices, and for `auto` by its advisor."""

import sys
from collections.abc import Collection, Sequence
from contextlib import nullcontext

from webtensor.backends import webgpu
from webtensor.compiler.gpu_types import nbytes
from webtensor.graph.dtypes import DEFAULTS, INT32, gpu_type
from webtensor.graph.elementwise import Cast
from webtensor.graph.movement import Strided
from webtensor.graph.node import Node
from webtensor.graph.primitive import Primitive
from webtensor.runtime import devices, profiling
from webtensor.runtime.auto import advisor
from webtensor.runtime.auto.advisor import ON_NUMPY, Choice
from webtensor.runtime.auto.costs import Load, survey
from webtensor.runtime.fallbacks import count_fallback, warn_once
from webtensor.runtime.gpu import Gpu
from webtensor.runtime.sharding import can_shard
from webtensor.runtime.shards import Join

_WEIGHTS_WORTH_A_GPU = 1 << 16
#: This many operations in float64 are worth a warning, where a GPU would have done float32.
_DOUBLES_WORTH_A_WARNING = 1 << 21
_LOADS_KEPT = 256

_loads: dict[object, Load] = {}


def place(nodes: list[Node], read: int = 0) -> Choice:
    """Where to evaluate pending nodes, of whose results `read` bytes will then be read."""
    names = {node.device for node in nodes}
    if named := names.intersection(devices.GPUS):
        return nullcontext(devices.open_gpu(*named))
    if "auto" not in names:
        return ON_NUMPY
    operands = dict.fromkeys([x for node in nodes for x in node.inputs if x.op is None])
    key = (
        *[(type(x.op), x.op and x.op.name, x.shape, x.dtype, x.device) for x in nodes],
        *[(x.shape, x.dtype) for x in operands],
    )
    if (load := _loads.get(key)) is None:
        if len(_loads) == _LOADS_KEPT:
            _loads.clear()
        load = _loads[key] = survey(nodes, sides(nodes))
        if load.doubles >= _DOUBLES_WORTH_A_WARNING:
            _warn_of_doubles(nodes)
    return place_auto(load, operands, read)


def place_auto(load: Load, operands: Collection[Node], read: int = 0) -> Choice:
    if load.has_user_kernel and not isinstance(gpu := devices.find_gpu(), str):
        profiling.decided(gpu.name, "it has a kernel of the user's")
        return nullcontext(gpu)
    if load.has_packed_weights and any(x.host is None for x in operands):
        profiling.decided(devices.open_gpu().name, "NumPy would need a copy of packed weights")
        return nullcontext(devices.open_gpu())
    if not load.gpu.steps:
        profiling.decided("cpu", "no GPU can run it")
        return ON_NUMPY
    return advisor.current.choose(load, operands, read)


def sides(nodes: Sequence[Node], max_bytes: int | None = None) -> list[bool]:
    """For each node, whether a GPU may run it. Past `max_bytes`, it has to work in shards."""
    return [node.device != "cpu" and _runs_on_gpu(node, max_bytes) for node in nodes]


def home_of_weights(device: str, count: int) -> Gpu | None:
    """The GPU that should hold a packed matrix, and so do its work, or None for the host."""
    if device != "auto":
        return devices.open_gpu(device) if devices.is_gpu(device) else None
    gpu = devices.find_gpu() if count >= _WEIGHTS_WORTH_A_GPU and webgpu.can_block() else ""
    if isinstance(gpu, str) or (gpu.backend.adapter.software and sys.platform != "emscripten"):
        return None
    return gpu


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


def _runs_on_gpu(node: Node, max_bytes: int | None = None) -> bool:
    assert node.op is not None
    if max_bytes is not None:
        oversize = max(map(nbytes, (node, *node.inputs))) > max_bytes
        if oversize and not can_shard(node, max_bytes):
            return False
    return node.op.runs_on_gpu(*[operand.dtype for operand in node.inputs])


def _obstacle(node: Node) -> str:
    if _runs_on_gpu(node):
        limit = devices.open_gpu(node.device).target.max_bytes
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


def _warn_of_doubles(nodes: list[Node]) -> None:
    doubles = [x for x in nodes if x.device == "auto" and not gpu_type(x.dtype)]
    gpu = devices.find_gpu() if doubles and webgpu.can_block() else ""
    if not (isinstance(gpu, str) or gpu.backend.adapter.software):
        largest = max(doubles, key=nbytes)
        assert largest.op is not None
        warn_once(largest.op.name, _obstacle(largest))
