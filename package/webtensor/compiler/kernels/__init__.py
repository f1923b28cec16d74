"""One module for each kernel family: how a task's work is split among invocations."""

from webtensor.compiler.builder import Launch
from webtensor.compiler.kernels.elementwise import launch_map
from webtensor.compiler.kernels.matmul import launch_matmul
from webtensor.compiler.kernels.reduce import launch_reduce
from webtensor.compiler.kernels.softmax import launch_softmax
from webtensor.compiler.program import Target
from webtensor.compiler.task import Task
from webtensor.compiler.variants import choose_map, choose_variant

_FAMILIES = {
    "map": launch_map,
    "matmul": launch_matmul,
    "reduce": launch_reduce,
    "softmax": launch_softmax,
}


def launches(task: Task | None, target: Target) -> list[Launch]:
    """A task's dispatches. A kernel that leaves partial results returns the task that ends it."""
    done = []
    while task is not None:
        size = task.targets[0].view.size
        variant = choose_variant(task.core, target) if task.core else choose_map(size, target)
        assert variant is not None
        launch, task = _FAMILIES[variant.name.partition("/")[0]](task, variant)
        done.append(launch)
    return done
