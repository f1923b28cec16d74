"""What every operation in the graph states about itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from webtensor.graph.dtypes import DType, HostArray, gpu_type
from webtensor.graph.view import Shape


class Primitive(ABC):
    """An operation with its static parameters. Equal primitives compute the same thing.

    Operands arrive already broadcast and cast, by nodes of their own. So a rule here, and a
    derivative or batching rule beside it, never has to undo a broadcast or a promotion.
    """

    name: str

    #: The operation is recomputed inside its consumer's kernel and needs no memory of its own.
    fuses = False

    @abstractmethod
    def infer(self, *operands: Any) -> tuple[Shape, DType]:
        """The result's shape and dtype, from the operands'."""

    @abstractmethod
    def numpy(self, *operands: HostArray) -> HostArray:
        """The result, computed on the CPU without changing the operands."""

    def runs_on_gpu(self, *dtypes: DType) -> bool:
        """Whether a kernel exists for operands of these dtypes."""
        return all(map(gpu_type, dtypes))


class Elementwise(Primitive):
    """A function of one element from each operand: a row of the table in `functions`.

    `wgsl` maps GPU types of the last operand, separated by spaces, to an expression in `{x}`,
    `{y}` and `{z}`; `{t}` stands for the type. A type that is missing runs on NumPy.
    `typed_like` is the ufunc whose dtype rules apply when `numpy` is not a ufunc itself.
    `cost` is the work for one element, where an addition is 1.
    """

    fuses = True

    def __init__(
        self,
        name: str,
        numpy: Callable[..., Any],
        wgsl: Mapping[str, str],
        *,
        cost: int = 1,
        typed_like: np.ufunc | None = None,
    ) -> None:
        self.name = name
        self.function = numpy
        self.ufunc: Any = typed_like or numpy
        self.wgsl = {kind: code for kinds, code in wgsl.items() for kind in kinds.split()}
        self.cost = cost

    def __repr__(self) -> str:
        return self.name

    def infer(self, *operands: Any) -> tuple[Shape, DType]:
        dtypes = (*(operand.dtype for operand in operands), None)
        return operands[0].shape, self.ufunc.resolve_dtypes(dtypes)[-1]

    def numpy(self, *operands: HostArray) -> HostArray:
        return np.asarray(self.function(*operands))

    def runs_on_gpu(self, *dtypes: DType) -> bool:
        return len(set(dtypes)) == 1 and gpu_type(dtypes[-1]) in self.wgsl
