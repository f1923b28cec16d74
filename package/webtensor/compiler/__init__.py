"""From a graph's signature to a Program. No data and no device is involved."""

from webtensor.compiler.allocation import allocate
from webtensor.compiler.fusion import fuse
from webtensor.compiler.grouping import group
from webtensor.compiler.kernels import launches
from webtensor.compiler.program import Program, Target
from webtensor.compiler.rebuild import rebuild
from webtensor.graph.signature import Signature, Step


def compile_program(signature: Signature, target: Target) -> Program:
    """Raises TooLargeError if a value that has to be stored does not fit one buffer."""
    job = rebuild([Step(*step) for step in signature], target)
    try:
        tasks = fuse(group(job, target), job, target)
        return allocate([each for task in tasks for each in launches(task, target)], job, target)
    finally:
        # Freeing a long chain recurses, and a few thousand links overflow Pyodide's stack.
        for node in job.order:
            node.inputs = ()
