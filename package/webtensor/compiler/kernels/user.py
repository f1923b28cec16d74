"""Launches a user's WGSL, which sees whole arrays in C order and outputs that start as zeros."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

from webtensor.compiler.builder import Launch, ScalarWord, Word
from webtensor.compiler.expression import Access, Call, Expr, Result, walk, whole
from webtensor.compiler.gpu_types import type_of
from webtensor.compiler.kernels.splitting import ceil_div, scratch
from webtensor.compiler.program import Kernel
from webtensor.compiler.rebuild import Scalar
from webtensor.compiler.task import Task
from webtensor.compiler.variants import USER, Variant
from webtensor.graph.dtypes import DType
from webtensor.graph.elementwise import cast_to
from webtensor.graph.node import Node
from webtensor.graph.user_kernel import Definition, UserKernel, bits_as
from webtensor.graph.view import Shape, contiguous

#: A shape is passed as one vector.
SHAPE_AXES = 4

#: A guess, in multiply-adds, since nothing is known of a user's loops.
_THREAD_WORK = 1024


def kernel_of(definition: Definition, dtypes: Sequence[DType]) -> Kernel:
    """The pipeline for inputs and outputs of these dtypes."""
    names = (*definition.inputs, *definition.outputs)
    writable = tuple(name in definition.outputs for name in names)
    types = [type_of(dtype).name for dtype in dtypes]
    options = {
        "verbatim": definition.source,
        "arrays": tuple(zip(names, types, writable, strict=True)),
        "scalars": tuple((name, type_of(dtype).name) for name, dtype in definition.params.items()),
        "atomic": definition.atomic,
        "workgroup": definition.workgroup_size,
        "arity": definition.arity,
        "has_barrier": definition.has_barrier,
    }
    return Kernel(USER.name, USER.template, writable, tuple(options.items()))


def launch_user(task: Task, variant: Variant) -> list[Launch | Task]:
    assert task.core is not None and isinstance(task.core.op, UserKernel)
    op, accesses = task.core.op, [each for each in task.operands if isinstance(each, Access)]
    inputs, (*scalars, zero) = accesses[: op.direct_operands], accesses[op.direct_operands :]
    has_ending = task.targets[0].node is not task.core
    result = scratch(task.core.shape, task.core.dtype) if has_ending else task.core
    outputs = [result] if len(op.outputs) == 1 else [scratch(*each) for each in op.outputs]

    steps: list[Launch | Task] = []
    buffers = [_in_order(access, steps) for access in inputs] + outputs
    for node in outputs:
        if node.size:
            zeros = zero._replace(view=zero.view.broadcast_to(node.shape))
            steps.append(Task(0, [whole(node)], [Call(cast_to(node.dtype), (zeros,), node.dtype)]))
    if op.threads:
        workgroups = ceil_div(op.threads, op.definition.workgroup_size)
        words = _sizes([*(access.view.shape for access in inputs), *(x.shape for x in outputs)])
        words += [op.threads, workgroups, *(ScalarWord(access.node) for access in scalars)]
        kernel = kernel_of(op.definition, [node.dtype for node in buffers])
        # A binding cannot be empty.
        bound = [node if node.size else scratch((1,), node.dtype) for node in buffers]
        ops, shape = (op.name,), outputs[0].shape
        work = _THREAD_WORK * op.threads
        steps.append(Launch(kernel, bound, words, workgroups, outputs[0], None, ops, shape, work))
    if len(outputs) > 1:
        parts = zip(outputs, op.starts(), strict=False)
        steps += (_packing(node, result, start) for node, start in parts if node.size)
    if has_ending:
        steps.append(_ending(task, result))
    return steps


def _in_order(access: Access, steps: list[Launch | Task]) -> Node:
    """A node whose memory starts with the elements of an access. Making it may add a step."""
    node, view, shift = access
    if view == contiguous(view.shape) and shift is None and not isinstance(node, Scalar):
        return node
    copy = scratch(view.shape, node.dtype)
    steps.append(Task(0, [whole(copy)], [access]))
    return copy


def _sizes(shapes: list[Shape]) -> list[Word]:
    words: list[Word] = [n for shape in shapes for n in (*shape, *[1] * SHAPE_AXES)[:SHAPE_AXES]]
    return words + [n for shape in shapes for n in (prod(shape), len(shape))]


def _packing(output: Node, packed: Node, start: int) -> Task:
    place = Access(packed, contiguous(output.shape)._replace(offset=start))
    return Task(0, [place], [Call(bits_as(packed.dtype), (whole(output),), packed.dtype)])


def _ending(task: Task, result: Node) -> Task:
    """The elementwise work that was fused after the kernel, as a task of its own again."""
    new: dict[Expr, Expr] = {}
    for expr in walk(task.values):
        if isinstance(expr, Result | Access):
            new[expr] = whole(result) if isinstance(expr, Result) else expr
        else:
            new[expr] = replace(expr, args=tuple(new[arg] for arg in expr.args))
    return replace(task, core=None, operands=(), values=[new[value] for value in task.values])
