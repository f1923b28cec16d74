"""What the kernels for convolution and pooling share in dividing their work."""

from webtensor.compiler.kernels.splitting import ceil_div
from webtensor.compiler.layout import Axes


def image_axes(rank: int) -> dict[str, Axes]:
    """Groups of axes for a block. Partial results have one more axis, which joins "outer"."""
    return {
        "outer": range(rank - 3),
        "channel": [rank - 3],
        "row": [rank - 2],
        "column": [rank - 1],
    }


def even_share(count: int, most: int) -> int:
    """The size of the fewest equal parts, of no more than `most`, that cover a count."""
    return ceil_div(count, ceil_div(count, max(most, 1)))
