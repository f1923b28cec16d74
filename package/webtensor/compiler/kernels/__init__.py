"""One module for each kernel family: how a task's work is split among invocations."""

from collections.abc import Callable

from webtensor.compiler.builder import Launch
from webtensor.compiler.kernels.attention import launch_attention
from webtensor.compiler.kernels.conv import launch_conv
from webtensor.compiler.kernels.elementwise import launch_map
from webtensor.compiler.kernels.fft import launch_fft
from webtensor.compiler.kernels.matmul import launch_matmul
from webtensor.compiler.kernels.normalise import launch_normalise
from webtensor.compiler.kernels.packed import launch_packed_product, launch_packed_rows
from webtensor.compiler.kernels.pooling import launch_pool, launch_unpool
from webtensor.compiler.kernels.reduce import launch_reduce
from webtensor.compiler.kernels.scan import launch_scan
from webtensor.compiler.kernels.scatter import launch_scatter
from webtensor.compiler.kernels.search import launch_search
from webtensor.compiler.kernels.softmax import launch_softmax
from webtensor.compiler.kernels.sort import launch_sort
from webtensor.compiler.kernels.user import launch_user
from webtensor.compiler.program import Target
from webtensor.compiler.task import Task
from webtensor.compiler.variants import Variant, choose_map, choose_variant

_FAMILIES: dict[str, Callable[[Task, Variant], list[Launch | Task]]] = {
    "attention": launch_attention,
    "conv": launch_conv,
    "fft": launch_fft,
    "map": launch_map,
    "matmul": launch_matmul,
    "normalise": launch_normalise,
    "packed": launch_packed_product,
    "pool": launch_pool,
    "reduce": launch_reduce,
    "scan": launch_scan,
    "scatter": launch_scatter,
    "search": launch_search,
    "sort": launch_sort,
    "softmax": launch_softmax,
    "unpack": launch_packed_rows,
    "unpool": launch_unpool,
    "user": launch_user,
}


def launches(task: Task, target: Target) -> list[Launch]:
    """A task's dispatches. A family may leave part of the work, such as partial sums, to others."""
    size = task.targets[0].view.size
    variant = choose_variant(task.core, target) if task.core else choose_map(size, target)
    assert variant is not None
    done: list[Launch] = []
    for step in _FAMILIES[variant.name.partition("/")[0]](task, variant):
        done += launches(step, target) if isinstance(step, Task) else [step]
    return done
