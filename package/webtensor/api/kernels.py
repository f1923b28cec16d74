"""Users' own WGSL kernels, as lazy operations."""

import operator
import sys
from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter, Signature
from math import prod
from numbers import Integral, Real
from typing import Any

import numpy as np

from webtensor.api import wgsl
from webtensor.api.arguments import as_node, as_shape, snapshot
from webtensor.api.array import Array, value_of, wrap
from webtensor.compiler.kernels.user import SHAPE_AXES, kernel_of
from webtensor.errors import DeviceError, KernelError
from webtensor.graph.dtypes import (
    BOOL,
    DEFAULTS,
    FLOAT32,
    INT32,
    INT64,
    UINT32,
    DType,
    as_dtype,
    widened,
)
from webtensor.graph.elementwise import cast
from webtensor.graph.node import Node, apply, common_device, leaf
from webtensor.graph.user_kernel import Definition, Layout, UserKernel
from webtensor.runtime import LOCK, devices
from webtensor.runtime.gpu import Gpu

__all__ = ["KernelError", "kernel"]

#: What a definition or a call may say about the outputs and the dispatch.
_SETTINGS = ("shape", "dtype", "threads")
_WORDS = (FLOAT32, INT32, UINT32)
#: WebGPU's default limit, so that a kernel which runs here runs everywhere.
_MAX_WORKGROUP_SIZE = 256
_MAX_THREADS = 1 << 31
_MAX_PARAMS = 256


class kernel:
    """A lazy operation from WGSL that defines `fn main(i: u32)`, which runs once for each thread.

    The arrays named by `inputs` and `outputs` are declared for it, flat and in C order. `params`
    maps the names of numbers to their dtypes. The source reads those as `params.name`, and sizes
    as `params.x_size` and `params.x_shape[axis]`. A call takes the inputs and then the params.

    The outputs' `shape` and `dtype` default to the first input's, and `threads` to the first
    output's size. Each of the three may be a function of a call's arguments, or be given in a call.
    `reference` is a NumPy function that stands in where there is no GPU.
    """

    __module__ = "webtensor"

    def __init__(
        self,
        source: str,
        inputs: str | Sequence[str],
        outputs: str | Sequence[str],
        *,
        params: Mapping[str, Any] | None = None,
        shape: Any = None,
        dtype: Any = None,
        threads: int | Callable[..., int] | None = None,
        workgroup_size: int = 64,
        atomic: str | Sequence[str] = (),
        reference: Callable[..., Any] | None = None,
        name: str | None = None,
    ) -> None:
        if not isinstance(source, str):
            raise TypeError(f"kernel: the source is a string of WGSL, not {type(source).__name__}")
        if not (reference is None or callable(reference)):
            raise TypeError("kernel: the reference must be a function of NumPy arrays")
        if not 1 <= operator.index(workgroup_size) <= _MAX_WORKGROUP_SIZE:
            raise ValueError(f"kernel: workgroup_size must be from 1 to {_MAX_WORKGROUP_SIZE}")
        inputs, outputs, atomic = _names(inputs), _names(outputs), _names(atomic)
        scalars = _param_dtypes({} if params is None else params)
        wgsl.check_names([*inputs, *outputs], [*scalars], taken=_SETTINGS)
        if not outputs:
            raise ValueError("kernel: it needs at least one output")
        if strays := set(atomic).difference(outputs):
            raise ValueError(f"kernel: only outputs can be atomic, and {min(strays)!r} is not one")

        caller = sys._getframe(1)
        self.__name__ = f"{', '.join(inputs)} -> {', '.join(outputs)}" if name is None else name
        self._words = wgsl.words_of(source)
        self._definition = Definition(
            name=self.__name__,
            source=source,
            inputs=inputs,
            outputs=outputs,
            params=scalars,
            atomic=atomic,
            workgroup_size=operator.index(workgroup_size),
            arity=wgsl.arity_of_main(source),
            has_barrier=not wgsl.BARRIERS.isdisjoint(self._words),
            reference=reference,
            origin=(caller.f_code.co_filename, caller.f_lineno),
        )
        self._settings = dict(zip(_SETTINGS, (shape, dtype, threads), strict=True))
        self.__signature__ = Signature(
            [Parameter(each, Parameter.POSITIONAL_OR_KEYWORD) for each in (*inputs, *scalars)]
            + [Parameter(each, Parameter.KEYWORD_ONLY, default=None) for each in _SETTINGS]
        )

    def __repr__(self) -> str:
        return f"<{self._definition}>"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """The output, or a tuple of several."""
        definition = self._definition
        try:
            given = self.__signature__.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise TypeError(f"{definition}: {error}") from None
        arrays, device = _arrays([given[name] for name in definition.inputs])
        params = {name: given[name] for name in definition.params}
        scalars = [self._scalar(name, value) for name, value in params.items()]

        def setting(name: str) -> Any:
            value: Any = self._settings[name] if given.get(name) is None else given[name]
            is_function = callable(value) and not isinstance(value, type)
            return value(*arrays, **params) if is_function else value

        inputs = [
            cast(value_of(array), self._word(name, array.dtype))
            for name, array in zip(definition.inputs, arrays, strict=True)
        ]
        outputs = self._outputs(setting("shape"), setting("dtype"), arrays)
        stored = tuple(
            Layout(shape, self._word(name, dtype))
            for name, (shape, dtype) in zip(definition.outputs, outputs, strict=True)
        )
        op = UserKernel(definition, stored, self._threads(setting("threads"), outputs[0]))
        self._prepare(op, [*(Layout(x.shape, x.dtype) for x in inputs), *stored], device)
        packed = apply(op, *inputs, *scalars, leaf(np.zeros((), UINT32)), device=device)
        results = [
            wrap(cast(node, output.dtype), scalar=False)
            for node, output in zip(op.unpacked(packed), outputs, strict=True)
        ]
        return results[0] if len(results) == 1 else tuple(results)

    def _word(self, name: str, dtype: DType) -> DType:
        """The dtype in which WGSL sees an array."""
        word = UINT32 if dtype == BOOL else widened(dtype)
        is_atomic = name in self._definition.atomic
        if word in (_WORDS[1:] if is_atomic else _WORDS):
            return word
        better = "int32" if is_atomic or dtype.kind in "iu" else "float32"
        remedy = f"convert it with .astype(wt.{better})"
        if name in self._definition.outputs:
            remedy = f"ask for dtype=wt.{better}"
        elif dtype.kind == "c":
            remedy = "pass its .real and .imag"
        lacking = "atomics for " if is_atomic else ""
        raise TypeError(f"{self._definition}: WGSL has no {lacking}{dtype}, as {name} is; {remedy}")

    def _scalar(self, name: str, value: Any) -> Node:
        dtype = self._definition.params[name]
        if not isinstance(value, (Real if dtype == FLOAT32 else Integral, np.bool_)):
            raise TypeError(
                f"{self._definition}: {name} takes a Python number that suits {dtype}, not "
                f"{type(value).__name__}. An array belongs among the inputs."
            )
        number: Any = value
        if dtype != FLOAT32 and not np.iinfo(dtype).min <= int(number) <= np.iinfo(dtype).max:
            raise OverflowError(f"{self._definition}: {name}={value} does not fit {dtype}")
        return leaf(np.array(value, dtype))

    def _outputs(self, shapes: Any, dtypes: Any, inputs: list[Array]) -> list[Layout]:
        """A setting is one value for all the outputs, or a dict of values by name."""
        names = self._definition.outputs
        shapes, dtypes = (
            each if isinstance(each, Mapping) else dict.fromkeys(names, each)
            for each in (shapes, dtypes)
        )
        if strays := [name for name in (*shapes, *dtypes) if name not in names]:
            raise ValueError(f"{self._definition} has no output {strays[0]!r}")
        outputs = []
        for name in names:
            shape, dtype = shapes.get(name), dtypes.get(name)
            if shape is None and not inputs:
                raise TypeError(f"{self._definition} has no inputs, so {name} needs a shape=")
            if dtype is None or dtype is float:
                dtype = inputs[0].dtype if dtype is None and inputs else DEFAULTS["f"]
            shape = inputs[0].shape if shape is None else as_shape(shape)
            outputs.append(Layout(shape, INT32 if dtype is int else as_dtype(dtype)))
        return outputs

    def _threads(self, threads: Any, first: Layout) -> int:
        count = prod(first.shape) if threads is None else operator.index(threads)
        if not 0 <= count <= _MAX_THREADS:
            raise ValueError(f"{self._definition}: threads must be from 0 to 2**31, not {count:,}")
        return count

    def _prepare(self, op: UserKernel, arrays: list[Layout], device: str) -> None:
        """Raises now whatever would stop the call from running later."""
        definition = self._definition
        for name, (shape, _) in zip((*definition.inputs, *definition.outputs), arrays, strict=True):
            if len(shape) > SHAPE_AXES and f"{name}_shape" in self._words:
                raise ValueError(
                    f"{definition}: params.{name}_shape holds {SHAPE_AXES} axes, "
                    f"but {name} has shape {shape}; reshape it"
                )
        if device == "cpu":
            definition.need_reference("its arrays are on 'cpu'.")
        elif isinstance(gpu := devices.find_gpu(device), str):
            definition.need_reference(f"none is available. {gpu}")
        else:
            _check_limits(op, arrays, gpu)
            _compile(definition, [dtype for _, dtype in arrays], gpu)


def _names(names: str | Sequence[str]) -> tuple[str, ...]:
    if not isinstance(names, str | list | tuple):
        raise TypeError(f"kernel: expected a name or a list of names, not {type(names).__name__}")
    return (names,) if isinstance(names, str) else tuple(names)


def _param_dtypes(params: Mapping[str, Any]) -> dict[str, DType]:
    if not isinstance(params, Mapping):
        raise TypeError("kernel: params maps names to dtypes, as in {'scale': wt.float32}")
    if len(params) > _MAX_PARAMS:
        raise ValueError(f"kernel: it takes at most {_MAX_PARAMS} params; pass an array instead")
    dtypes = {}
    for name, kind in params.items():
        dtypes[name] = FLOAT32 if kind is float else INT32 if kind is int else as_dtype(kind)
        if dtypes[name] not in _WORDS:
            raise TypeError(f"kernel: {name} must be float32, int32 or uint32, not {dtypes[name]}")
    return dtypes


def _arrays(values: list[Any]) -> tuple[list[Array], str]:
    """The inputs, and their device. Python's ints become int32, since WGSL has no wider one."""
    places = [x.device for x in values if isinstance(x, Array)] or [devices.resolve(None)]
    device = places[0]
    for place in places:
        device = common_device(device, place)
    arrays = []
    for value in values:
        if isinstance(value, int | list | tuple | range) and snapshot(value).dtype == INT64:
            value = np.array(snapshot(value).tolist(), INT32)
        arrays.append(value if isinstance(value, Array) else wrap(as_node(value, device)))
    return arrays, device


def _check_limits(op: UserKernel, arrays: list[Layout], gpu: Gpu) -> None:
    definition, target = op.definition, gpu.target
    if len(arrays) > target.max_buffers:
        raise DeviceError(
            f"{definition} has {len(arrays)} arrays, and this GPU binds at most "
            f"{target.max_buffers}; stack some of them into one"
        )
    names = (*definition.inputs, *definition.outputs, "the outputs together")
    for name, (shape, _) in zip(names, [*arrays, op.infer()], strict=True):
        if 4 * prod(shape) > target.max_bytes:
            raise DeviceError(
                f"{definition}: {name} would take {4 * prod(shape):,} bytes, and this GPU binds "
                f"at most {target.max_bytes:,}; call the kernel on slices"
            )


def _compile(definition: Definition, dtypes: list[DType], gpu: Gpu) -> None:
    specialised = kernel_of(definition, dtypes)
    with LOCK:
        if specialised in gpu.pipelines:
            return
        if not gpu.backend.can_block():
            # A browser would report a mistake late, and by then every array would be suspect.
            raise DeviceError(
                f"{definition} cannot be compiled in a JavaScript callback, where Python cannot "
                "wait for the compiler. Call it once beforehand, with the same dtypes."
            )
        try:
            gpu.pipeline(specialised)
        except DeviceError as error:
            raise KernelError(wgsl.explain(definition, str(error))) from None
