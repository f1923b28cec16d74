"""Every operation, and the gaps that are allowed. A gap runs on NumPy, and must still be right."""

from typing import NamedTuple

from tests.native.parity import functions, primitives
from tests.native.parity.cells import DTYPES

OPERATIONS = [*functions.OPERATIONS, *primitives.OPERATIONS]


class Gap(NamedTuple):
    #: None stands for all.
    operations: tuple[str, ...] | None
    dtypes: tuple[str, ...]
    reason: str

    def covers(self, operation, dtype):
        named = self.operations is None or operation.name in self.operations
        return named and dtype in self.dtypes and dtype in operation.dtypes


#: The backends share their kernels, and so their gaps.
ALLOWED = [
    Gap(None, ("float64", "complex128"), "WGSL has no 64-bit floats"),
    Gap(("linalg factorisations",), DTYPES, "they use LAPACK"),
    Gap(("subtract.reduce",), DTYPES, "each step of such a fold needs the one before"),
]


def is_allowed(operation, dtype):
    return any(gap.covers(operation, dtype) for gap in ALLOWED)
