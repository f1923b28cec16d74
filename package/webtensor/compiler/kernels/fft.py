"""Launches wgsl/fft.wgsl, once for each factor of a transform's length, and wgsl/fft_chirp.wgsl."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import NamedTuple

from webtensor.compiler.builder import Builder, Launch, float_word
from webtensor.compiler.expression import Expr, cost, reads, whole
from webtensor.compiler.kernels.splitting import ceil_div, into, scratch
from webtensor.compiler.task import Task
from webtensor.compiler.variants import REGISTER_POINTS, Variant
from webtensor.graph.dtypes import COMPLEX64
from webtensor.graph.fourier import Chirp, Fft
from webtensor.graph.node import Node

#: The points that fill WebGPU's default 16 KiB of workgroup memory.
_SHARED_POINTS = 2048
#: The points that fill a CPU's nearest cache.
_CACHED_POINTS = 4096


@dataclass(frozen=True)
class _Remainder(Fft):
    """The passes that are left. The operand holds `length` complex points, as spectra of `done`."""

    done: int = 1


class _Butterfly(NamedTuple):
    """A transform in registers. `factor` is 1 for a prime, and `roots` are its roots of unity."""

    radix: int
    factor: int
    roots: tuple[tuple[float, float], ...]


def launch_fft(task: Task, variant: Variant) -> list[Launch | Task]:
    core = task.core
    assert core is not None
    if isinstance(core.op, Chirp):
        return [_launch_chirp(task, variant, core.op)]
    assert isinstance(core.op, Fft)
    op, (operand,) = core.op, core.inputs
    first, done = (False, op.done) if isinstance(op, _Remainder) else (True, 1)
    outer, inner = math.prod(core.shape[: op.axis]), math.prod(core.shape[op.axis + 1 :])

    # Fused code is repeated for each point of a butterfly, so much of it gets a pass of radix 1.
    radix = 1 if _is_long(task.operands) else _next_radix(op.length, done, inner, variant)
    rest = None
    if done * radix < op.length or (radix > 1 and _is_long(task.values)):
        task, rest = _in_two(task, core, op, done * radix)

    stages: tuple[int, ...] = (radix,)
    if variant("cooperates") and radix > 16 and (factor := _middle_factor(radix)) > 1:
        stages = (radix // factor, factor)
    teams, team = (256 if variant("cooperates") else 64), 1
    if len(stages) == 2:
        team = stages[0]
        teams = 1 << (min(_SHARED_POINTS // radix, teams // team).bit_length() - 1)

    available, jobs = operand.shape[op.axis], outer * inner * op.length // radix
    axes = {"row": [axis for axis in range(core.ndim) if axis != op.axis], "item": [op.axis]}
    builder = Builder(task)
    builder.source(axes, "item", 1)
    builder.sink(axes, "item", 1)
    builder.parameters(jobs=jobs, inner=inner, length=op.length, available=available, done=done)
    builder.parameters(radians=float_word(math.pi / 2 / (done * radix)))
    builder.parameters(swap_in=op.inverse and first, swap_out=op.inverse and not rest)
    builder.parameters(scale=float_word(1 if rest else op.scale))
    mirrored = first and op.real and op.inverse
    launch = builder.launch(
        variant,
        ceil_div(jobs, teams),
        stages=stages,
        teams=teams,
        team=team,
        butterflies=tuple(sorted(set().union(*map(_butterflies, stages)))),
        rotates=done > 1 and radix > 1,
        mirrored=mirrored,
        padded=available < op.length and not mirrored,
        halved=op.real and not op.inverse and not rest,
        loads_across=team == 1 or inner > 1 or radix < op.length,
        stores_across=team == 1 or inner > 1 or done > 1,
    )
    return [launch, rest] if rest else [launch]


def _launch_chirp(task: Task, variant: Variant, op: Chirp) -> Launch:
    builder = Builder(task)
    builder.sink({"item": [0]}, "item", 1)
    builder.parameters(size=op.size, length=op.length, inverse=op.inverse)
    builder.parameters(radians=float_word(math.pi / 4 / op.length))
    return builder.launch(variant, ceil_div(op.size, variant("workgroup")))


def _in_two(task: Task, core: Node, op: Fft, done: int) -> tuple[Task, Task]:
    """The task, storing spectra of `done` points, and a task that goes on from them."""
    shape = (*core.shape[: op.axis], op.length, *core.shape[op.axis + 1 :])
    partial = scratch(shape, COMPLEX64)
    remainder = _Remainder(op.axis, op.length, op.inverse, op.real, op.scale, done)
    ending = Node(remainder, (partial,), core.shape, core.dtype, "auto")
    return into(task, partial), replace(task, core=ending, operands=(whole(partial),))


def _is_long(code: Sequence[Expr]) -> bool:
    return cost(code) > 32 or len(reads(code)) > 2


def _next_radix(length: int, done: int, inner: int, variant: Variant) -> int:
    if variant("cooperates"):
        near = inner == 1 and _factors(length, variant("near")) == (length,)
    else:
        near = length * inner <= _CACHED_POINTS
    return max(_factors(length // done, variant("near" if near else "far")) or (1,))


@lru_cache(maxsize=4096)
def _factors(length: int, largest: int) -> tuple[int, ...] | None:
    """The fewest and most even radices with this product, or None if it has a large prime."""
    if length == 1:
        return ()
    splits = [
        (radix, *others)
        for radix in _radices(largest)
        if length % radix == 0 and (others := _factors(length // radix, largest)) is not None
    ]
    return min(splits, key=lambda split: (len(split), sum(split)), default=None)


@cache
def _radices(largest: int) -> list[int]:
    """What one or two stages can transform. A prime has to be taken whole, however large."""
    stage = range(1, REGISTER_POINTS + 1)
    products = {a * b for a in stage for b in stage if a * b <= largest}
    return sorted((products | {a for a in stage if _middle_factor(a) == 1}) - {1})


def _middle_factor(radix: int) -> int:
    return max(factor for factor in range(1, math.isqrt(radix) + 1) if radix % factor == 0)


@cache
def _butterflies(radix: int) -> frozenset[_Butterfly]:
    """The butterfly of this radix, and those that it calls."""
    factor = _middle_factor(radix)
    angles = [-2 * math.pi * k / radix for k in range(radix)]
    roots = tuple((round(math.cos(angle), 12), round(math.sin(angle), 12)) for angle in angles)
    own = frozenset([_Butterfly(radix, factor, roots)])
    return own if factor == 1 else own | _butterflies(factor) | _butterflies(radix // factor)
