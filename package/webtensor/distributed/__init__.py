"""Several processes, through MPI. Every rank must make the same calls, in the same order."""

from webtensor.distributed.operations import (
    all_gather,
    all_reduce,
    average_gradients,
    barrier,
    broadcast,
)
from webtensor.distributed.world import guard_launch as _guard_launch, rank, size

__all__ = ["all_gather", "all_reduce", "average_gradients", "barrier", "broadcast", "rank", "size"]

_guard_launch()
