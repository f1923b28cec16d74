"""Ufuncs whose operands' dtypes call for more than a cast and one row of the table."""

from webtensor.api.ufuncs import Comparison, Ufunc
from webtensor.graph import functions
from webtensor.graph.dtypes import BFLOAT16, FLOAT16, INT32, INT64, UINT64
from webtensor.graph.elementwise import Operand, cast, elementwise, loop_dtypes, where
from webtensor.graph.node import Node, apply

#: Scaling by 2 to this power, or its inverse, takes any float64 out of range.
_EXTREME_EXPONENT = 4096


class MixedComparison(Comparison):
    """Also compares signed integers with uint64, though no dtype holds both."""

    def _record(self, *operands: Operand) -> Node:
        x, y = operands
        if isinstance(x, Node) and isinstance(y, Node) and UINT64 in (x.dtype, y.dtype):
            for signed, sides in ((x, (-1, 0)), (y, (0, -1))):
                if signed.dtype.kind == "i":
                    unsigned = apply(self._op, cast(x, UINT64), cast(y, UINT64))
                    negative = elementwise(functions.less, signed, 0)
                    return where(negative, bool(self._op.function(*sides)), unsigned)
        return super()._record(x, y)


class NextAfter(Ufunc):
    """A 16-bit float's neighbour is not float32's, rounded."""

    def _record(self, *operands: Operand) -> Node:
        narrow = {FLOAT16: functions.nextafter_float16, BFLOAT16: functions.nextafter_bfloat16}
        return elementwise(narrow.get(loop_dtypes(self._op, *operands)[0], self._op), *operands)


class Ldexp(Ufunc):
    """The exponent is an integer of any width, and takes no part in promotion."""

    def _record(self, *operands: Operand) -> Node:
        x, n = operands
        if isinstance(n, int):
            n = min(max(n, -_EXTREME_EXPONENT), _EXTREME_EXPONENT)
        elif not isinstance(n, Node) or n.dtype.kind not in "biu":
            raise TypeError("ldexp: the exponent must be an integer")
        elif n.dtype != INT32:
            n = elementwise(
                functions.minimum, n if n.dtype == UINT64 else cast(n, INT64), _EXTREME_EXPONENT
            )
            n = elementwise(functions.maximum, cast(n, INT64), -_EXTREME_EXPONENT)
        (dtype,) = loop_dtypes(functions.fabs, x)
        return apply(self._op, cast(x, dtype), cast(n, INT32))
