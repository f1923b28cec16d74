"""One coordinate of a point that is turned in a plane, as rows of the elementwise table.

The angle is an operand of the same row as the point. So a kernel finds its sine and cosine
together, with no table and no dispatch before it, while NumPy finds them once for each angle.
"""

import numpy as np

from webtensor.graph.dtypes import DType, HostArray
from webtensor.graph.elementwise import Elementwise, cast
from webtensor.graph.node import Node, apply


class Rotation(Elementwise):
    """y * cos(x) + z * sin(x). The angle x is in radians, or a uint64 in units of 2**-64 turns."""

    def __init__(self, name: str, cost: int) -> None:
        def turned(angle: Node, y: Node | int, z: Node | int, like: Node) -> Node:
            return apply(self, angle, cast(y, like.dtype), cast(z, like.dtype))

        super().__init__(
            name,
            _rotated,
            {"f32": f"opaque({name}_f32({{x}}, {{y}}, {{z}}))"},
            cost=cost,
            derivative=(
                lambda g, x, y, z: g * turned(x, z, -y, y),
                lambda g, x: turned(x, g, 0, g),
                lambda g, x: turned(x, 0, g, g),
            ),
        )

    def result_dtype(self, *operands: DType) -> DType:
        return operands[-1]

    def runs_on_gpu(self, *dtypes: DType) -> bool:
        return super().runs_on_gpu(*dtypes[1:])


def _rotated(angle: HostArray, y: HostArray, z: HostArray) -> HostArray:
    if angle.dtype.kind == "u":
        angle = angle.astype(np.int64) * (2 * np.pi / 2**64)
    return np.asarray(y * np.cos(angle).astype(y.dtype) + z * np.sin(angle).astype(z.dtype))


by_radians = Rotation("rotate", cost=70)
by_turns = Rotation("rotate_by_turns", cost=25)
