"""ONNX Runtime's WebGPU provider, with inputs and output bound on the device."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from importlib.metadata import version
from itertools import pairwise
from typing import Any

import numpy as np

from benchmarks.workers.serve import Data, Library, compete

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"] = "1"
# The provider never names its adapter, but with this the Vulkan loader does.
os.environ["VK_LOADER_DEBUG"] = "layer"

import onnx  # type: ignore[import-not-found]
import onnxruntime as ort  # type: ignore[import-not-found]
import onnxruntime_ep_webgpu as provider  # type: ignore[import-not-found]

Step = Callable[[], ort.OrtValue]

TYPES = {"float32": "float", "int32": "int32"}


def stencil() -> str:
    """Each step sums five slices, and pads their mean out to the fixed border."""
    corners = {"c": (1, 1), "n": (0, 1), "s": (2, 1), "w": (1, 0), "e": (1, 2)}
    lines = [
        f"{name} = Constant<value_ints = [{top}, {left}]>() "
        f"{name}_end = Constant<value_ints = [{top + 1022}, {left + 1022}]>()"
        for name, (top, left) in corners.items()
    ]
    lines += [
        "fifth = Constant<value_float = 0.2>() ring = Constant<value_ints = [1, 1, 1, 1]>()",
        "inner = Slice(a, c, c_end) padded = Pad(inner, ring) border = Sub(a, padded)",
    ]
    for i, (old, new) in enumerate(pairwise(["a", *(f"u{i}" for i in range(99)), "y"])):
        lines += [f"{name}{i} = Slice({old}, {name}, {name}_end)" for name in corners]
        lines += [
            f"f{i} = Add(c{i}, n{i}) g{i} = Add(f{i}, s{i}) h{i} = Add(g{i}, w{i})",
            f"t{i} = Add(h{i}, e{i}) m{i} = Mul(t{i}, fifth)",
            f"p{i} = Pad(m{i}, ring) {new} = Add(p{i}, border)",
        ]
    return " ".join(lines)


# The forms of each operation, in ONNX's text syntax, from the inputs a, b and c to y.
OPERATIONS = {
    "matmul": ["y = MatMul(a, b)"],
    "matmul_transposed": [
        "y = Gemm<transB = 1>(a, b)",
        "t = Transpose(a) u = MatMul(b, t) y = Transpose(u)",
    ],
    "softmax": ["y = Softmax<axis = -1>(a)"],
    "sum": ["y = ReduceSum<keepdims = 0>(a)"],
    "sum_axis0": ["i = Constant<value_ints = [0]>() y = ReduceSum<keepdims = 0>(a, i)"],
    "sum_axis1": ["i = Constant<value_ints = [1]>() y = ReduceSum<keepdims = 0>(a, i)"],
    "gelu": ["t = Mul(a, b) y = com.microsoft.FastGelu(t, c)"],
    "adds": [
        "t1 = Add(a, b) "
        + " ".join(f"t{i + 1} = Add(t{i}, b)" for i in range(1, 999))
        + " y = Add(t999, b)"
    ],
    "sort": ["k = Constant<value_ints = [1048576]>() y, i = TopK<largest = 0>(a, k)"],
    "cumsum": [],  # CumSum adds up all that comes before each element: 9e12 additions here.
    "fft2": [
        "i = Constant<value_int = 0>() j = Constant<value_int = 1>() "
        "t = DFT(a, , j) y = DFT(t, , i)"
    ],
    "gather": ["y = Gather(a, b)"],
    "stencil": [stencil()],
    "attention": [
        "s = Constant<value_float = 0.125>() q = Mul(a, s) k = Transpose<perm = [0, 1, 3, 2]>(b) "
        "t = MatMul(q, k) u = Add(t, d) p = Softmax<axis = -1>(u) y = MatMul(p, c)"
    ],
}

# Its fused operators take and give [batch, tokens, heads x dim]. d and e are the cache.
MULTI_HEAD = "y = com.microsoft.MultiHeadAttention<num_heads = 8, unidirectional = 1>(a, b, c)"
GROUPED = (
    "y, keys, values = com.microsoft.GroupQueryAttention<num_heads = 32, kv_num_heads = 8>"
    "(a, b, c, d, e, f, g)"
)


def declared(values: dict[str, Data]) -> str:
    return ", ".join(
        f"{TYPES[x.dtype.name]}{list(x.shape) or ''} {name}" for name, x in values.items()
    )


def open_session(
    body: str, inputs: dict[str, Data], outputs: dict[str, Data], capture: bool
) -> Any:
    """A session that runs wholly on WebGPU, or an error. The arrays give shapes and types."""
    header = '<ir_version: 10, opset_import: ["": 20, "com.microsoft": 1]>'
    model = onnx.parser.parse_model(
        f"{header} main ({declared(inputs)}) => ({declared(outputs)}) {{{body}}}"
    )
    device = next(d for d in ort.get_ep_devices() if d.ep_name == provider.get_ep_name())
    options = ort.SessionOptions()
    options.add_provider_for_devices([device], {"enableGraphCapture": str(int(capture))})
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    # Idle CPU threads would spin, and take cores from a software adapter.
    options.intra_op_num_threads = 1
    session = ort.InferenceSession(model.SerializeToString(), options)
    session.disable_fallback()
    providers = {part.ep_name for part in session.get_provider_graph_assignment_info()}
    if providers != {provider.get_ep_name()}:
        raise RuntimeError(f"the graph was placed on {providers}")
    return session


def allocate(session: Any, like: Data) -> ort.OrtValue:
    return session.create_ortvalue_from_shape_and_type(list(like.shape), like.dtype.type, "webgpu")


def bind(
    body: str, inputs: list[Data], shape: list[int], capture: bool, shared: Mapping[str, str] = {}
) -> Step:
    """`shared` names further outputs, each with the input whose memory it is written into."""
    # ONNX holds a complex number as two floats along a last axis.
    real = (x[..., None].view(np.float32) if x.dtype.kind == "c" else x for x in inputs)
    named, result = dict(zip("abcdefg", real, strict=False)), np.empty(shape, np.float32)
    outputs = {"y": result} | {output: named[name] for output, name in shared.items()}
    session = open_session(body, named, outputs, capture)
    binding = session.io_binding()
    values = {name: allocate(session, x) for name, x in named.items()}
    for name, value in values.items():
        value.update_inplace(np.ascontiguousarray(named[name]))
        binding.bind_ortvalue_input(name, value)
    output = allocate(session, result)
    binding.bind_ortvalue_output("y", output)
    for alias, name in shared.items():
        binding.bind_ortvalue_output(alias, values[name])

    def step() -> ort.OrtValue:
        session.run_with_iobinding(binding)
        return output

    return step


def fused_attention(q: Data, k: Data, v: Data, capture: bool) -> Step:
    """The operator gets its inputs in its own layout. Decoding appends to the cache in place."""
    batch, heads, tokens, dim = q.shape
    new = [x[:, :, -tokens:].swapaxes(1, 2).reshape(batch, tokens, -1) for x in (q, k, v)]
    shape = [batch, tokens, heads * dim]
    if tokens > 1:
        return bind(MULTI_HEAD, new, shape, capture)
    lengths = [np.array([k.shape[2] - 1], np.int32), np.array([k.shape[2]], np.int32)]
    return bind(GROUPED, [*new, k, v, *lengths], shape, capture, {"keys": "d", "values": "e"})


class OnnxRuntime(Library[ort.OrtValue]):
    def __init__(self) -> None:
        ort.register_execution_provider_library("webgpu", provider.get_library_path())
        one = np.ones(1, np.float32)
        with tempfile.TemporaryFile("w+") as log:
            stderr = os.dup(2)
            os.dup2(log.fileno(), 2)
            try:
                session = open_session("y = Neg(a)", {"a": one}, {"y": one}, capture=False)
            finally:
                os.dup2(stderr, 2)
            log.seek(0)
            self.loader_log = log.read()
        self.fence = allocate(session, one)
        self.shape: list[int] = []

    def describe(self) -> dict[str, str]:
        if sys.platform == "darwin":
            # The provider is built for Apple silicon only, whose one GPU is named after the chip.
            command = ["sysctl", "-n", "machdep.cpu.brand_string"]
            names = [subprocess.check_output(command, text=True).strip()]
        else:
            names = re.findall(r'Using "(.+)" with driver', self.loader_log)
        plugin = version("onnxruntime-ep-webgpu")
        return {
            "adapter": names[-1] if names else "not named by the Vulkan loader",
            "version": f"ONNX Runtime {ort.__version__} with WebGPU provider {plugin}",
        }

    def steps(self, operation: str, inputs: list[Data], shape: list[int]) -> list[Step]:
        self.shape, steps = shape, []
        for capture in (True, False):
            mask = []
            if operation.startswith("attention"):
                steps.append(fused_attention(*inputs, capture=capture))
            if operation == "attention":
                mask = [np.triu(np.full((shape[2], shape[2]), -1e30, np.float32), 1)]
            steps += (bind(b, inputs + mask, shape, capture) for b in OPERATIONS.get(operation, []))
        return steps

    def wait(self, result: ort.OrtValue) -> None:
        # There is no call that waits, but a read of four bytes queues behind everything else.
        self.read(self.fence)

    def read(self, result: ort.OrtValue) -> Data:
        data = np.empty(result.shape(), np.float32)
        ort.copy_tensors([result], [ort.OrtValue.ortvalue_from_numpy(data)])
        if data.ndim == 3 and len(self.shape) == 4:  # From a fused attention operator.
            return data.reshape(*data.shape[:2], self.shape[1], -1).swapaxes(1, 2)
        return data


if __name__ == "__main__":
    compete(OnnxRuntime())
