"""Launches wgsl/attention_*.wgsl."""

from dataclasses import replace
from math import prod
from typing import NamedTuple

from webtensor.compiler.builder import Builder, Launch, ShiftedWord, float_word
from webtensor.compiler.expression import Access, Expr, reads
from webtensor.compiler.kernels.splitting import (
    ceil_div,
    in_two_passes,
    into,
    power_of_two_above,
    scratch,
)
from webtensor.compiler.layout import Layout
from webtensor.compiler.task import Task
from webtensor.compiler.variants import (
    ATTENTION_MERGE,
    ATTENTION_REGISTERS,
    ATTENTION_TILED,
    MAX_ITERATIONS,
    Variant,
)
from webtensor.graph.attention import Attention, Role, Rules
from webtensor.graph.dtypes import FLOAT32
from webtensor.graph.node import Node
from webtensor.graph.reduction import Reduce
from webtensor.graph.view import contiguous

#: For each role, the (owned, streamed) operands of each product, and the operand that is summed.
_PASSES = {
    Role.OUTPUT: (["qk"], "v"),
    Role.STATISTICS: (["qk"], ""),
    Role.QUERY_GRADIENT: (["qk", "gv"], "k"),
    Role.KEY_GRADIENT: (["kq", "vg"], "q"),
    Role.VALUE_GRADIENT: (["kq"], "g"),
}
_SCORE_AXES = {"batch": [0], "head": [1], "query": [2], "key": [3]}
_DEFAULT_BINDINGS = 8
#: Farther than any key, with room to add a position in 32 bits.
_UNLIMITED = 1 << 26
#: Splits that only fill the GPU: the merge reads them one after another.
_MOST_SPLITS = 64
#: Vectors of a decode's sums that fit the default workgroup memory beside its weights.
_SHARED_VECTORS = 640


class _Tile(NamedTuple):
    """What a workgroup owns, what it streams in a step, and the most steps that it may take."""

    owners: int
    step: int
    most_steps: int
    options: dict[str, int]


def launch_attention(task: Task, variant: Variant) -> list[Launch | Task]:
    assert task.core is not None and isinstance(task.core.op, Attention)
    core, op = task.core, task.core.op
    (batch, heads, queries, _), (_, groups, keys, _) = (x.shape for x in core.inputs[:2])
    rows = heads // groups * queries
    owners, stream = (keys, rows) if op.role.is_by_key else (rows, keys)
    widths = {name: x.shape[3] for name, x in zip(op.names, core.inputs, strict=True)}
    products, summed = _PASSES[op.role]
    pairs = tuple((*names, widths[names[0]]) for names in products)
    summed_width = widths.get(summed, 0)
    packed = all(map(_is_packed, task.operands[: op.direct_operands]))
    tile = _tile(variant, owners, [widths[names[0]] for names in products], summed_width, packed)
    tiles = ceil_div(owners, tile.owners)
    splits, is_split = _splits(variant, tile, batch * groups * tiles, stream)

    before, task = _with_few_bindings(task, op)
    after: list[Launch | Task] = []
    if is_split and op.role.is_gradient:
        task, rest = in_two_passes(task, (splits, *core.shape), FLOAT32, Reduce("sum", (0,)))
        after.append(rest)
    elif is_split:
        partial = scratch((splits, *core.shape[:3], 4 * ceil_div(summed_width, 4) + 4), FLOAT32)
        after.append(_merge(task, op, partial))
        task = into(task, partial)

    builder, jobs = Builder(task), batch * groups * tiles * splits
    operands = _bind(builder, task, op)
    *outer, token, head, column = range(len(task.targets[0].view.shape))
    columns = task.targets[0].view.shape[column]
    axes = {"batch": outer, "token": [token], "head": [head], "column": [column]}
    builder.sink(axes, "column", 1 if columns % 4 else 4)
    builder.parameters(batch=batch, groups=groups, queries=queries, keys=keys, columns=columns)
    builder.parameters(
        sharing=heads // groups, owners=owners, tiles=tiles, splits=splits, jobs=jobs
    )
    builder.parameters(**_words(op.rules))
    launch = builder.launch(
        variant,
        jobs,
        operands=operands,
        pairs=pairs,
        summed=summed,
        summed_width=summed_width,
        by_key=op.role.is_by_key,
        gradient=op.role.is_gradient,
        keeps_statistics=not op.role.is_gradient and (is_split or not summed),
        capped=op.rules.softcap is not None,
        alibi_mode=op.rules.alibi_mode if "slopes" in op.names else None,
        **tile.options,
    )
    return [*before, launch, *after]


def _tile(variant: Variant, owners: int, widths: list[int], summed: int, packed: bool) -> _Tile:
    if variant.name == ATTENTION_TILED.name:
        # Its loops over a chunk are short and constant, so a hardware driver unrolls them. With
        # those counted, it takes up to 36,864 iterations.
        chunks = sum(ceil_div(width, 32) for width in (*widths, summed))
        return _Tile(64, 32, MAX_ITERATIONS // (chunks + 1), {})
    if variant.name == ATTENTION_REGISTERS.name:
        # Compiling takes time for each load, and vectors need a quarter as many.
        pairs = max(1, variant("products") // (1 if packed else 4) // (sum(widths) + summed))
        step = min(pairs, variant("longest_step"))
        own = min(pairs // step, variant("most_owners"), ceil_div(owners, variant("workgroup")))
        most_steps = MAX_ITERATIONS - own * (summed + ceil_div(summed, 4) + 4)
        return _Tile(own * variant("workgroup"), step, most_steps, {"own": own, "step": step})
    return _decode_tile(variant, owners, ceil_div(widths[0], 4), ceil_div(summed, 4))


def _decode_tile(variant: Variant, rows: int, key_vectors: int, value_vectors: int) -> _Tile:
    workgroup, keys, loads = variant("workgroup"), variant("keys"), variant("loads")
    team = min(variant("largest_team"), max(8, power_of_two_above(value_vectors)))
    across = ceil_div(value_vectors, team)
    most = min(8, _SHARED_VECTORS // (workgroup * across))
    own = ceil_div(rows, ceil_div(rows, most))
    deep = max(n for n in range(1, loads // keys + 1) if key_vectors % n == 0)
    long = min(8, max(1, loads // power_of_two_above(across)))
    iterations = 1 + key_vectors // deep + team * keys // long
    options = {"own": own, "team": team, "deep": deep, "long": long}
    return _Tile(own, workgroup * keys, (MAX_ITERATIONS - 128) // iterations, options)


def _splits(variant: Variant, tile: _Tile, jobs: int, stream: int) -> tuple[int, bool]:
    """How many workgroups divide each stream, and whether they leave partial results.

    A decode that would leave the GPU idle does so even in one split, or a cache that grew would
    need new kernels.
    """
    steps, filling = ceil_div(stream, tile.step), min(_MOST_SPLITS, variant("enough") // jobs)
    decodes = "team" in tile.options
    splits = max(ceil_div(steps, tile.most_steps), min(filling, steps // (1 if decodes else 16)))
    return splits, splits > 1 or (decodes and filling > 1)


def _with_few_bindings(task: Task, op: Attention) -> tuple[list[Task], Task]:
    """With nearly every option in use, the operands that have no axis of keys share one buffer."""
    extras = range(op.direct_operands, len(op.names))
    small = [i for i in extras if op.names[i] not in ("mask", "bias") and reads([task.operands[i]])]
    others = {x.node for x in reads([*task.operands[extras.start :], *task.values])}
    if op.direct_operands + len(others) + len(task.targets) <= _DEFAULT_BINDINGS or len(small) < 2:
        return [], task
    assert task.core is not None
    table = scratch((sum(task.core.inputs[i].size for i in small),), FLOAT32)
    copies, operands, offset = [], list(task.operands), 0
    for i in small:
        place = Access(table, contiguous(task.core.inputs[i].shape)._replace(offset=offset))
        copies.append(Task(task.position, [place], [operands[i]]))
        operands[i], offset = place, offset + place.view.size
    return copies, replace(task, operands=tuple(operands))


def _bind(builder: Builder, task: Task, op: Attention) -> tuple[tuple[str, int, bool], ...]:
    """Returns the name and width of each direct operand, and whether it is loaded in vectors."""
    direct = []
    for index, (name, operand) in enumerate(zip(op.names, task.operands, strict=True)):
        if index >= op.direct_operands:
            builder.source(_SCORE_AXES, "key", 1, index, name)
            continue
        assert isinstance(operand, Access)
        node, (shape, strides, offset), shift = operand
        packed = _is_packed(operand)
        builder.bind(node, packed)
        start = offset if shift is None else ShiftedWord(offset, shift)
        builder.parameters(**{f"{name}_start": start})
        builder.parameters(**{f"{name}_step{axis}": step for axis, step in enumerate(strides)})
        direct.append((name, shape[3], packed))
    return tuple(direct)


def _is_packed(operand: Expr) -> bool:
    assert isinstance(operand, Access)
    return operand.view.shape[3] % 4 == 0 and Layout([operand], [3]).kinds == ["vector"]


def _words(rules: Rules) -> dict[str, int]:
    return {
        "scale": float_word(rules.scale),
        "softcap": float_word(rules.softcap or 0),
        "aligned": int(rules.causal == "bottom_right"),
        "ahead": 0 if rules.causal else _UNLIMITED,
        "window": rules.window or _UNLIMITED,
    }


def _merge(task: Task, op: Attention, partial: Node) -> Launch:
    *outer, columns = task.targets[0].view.shape
    rows, quads = prod(outer), ceil_div(columns, 4)
    builder = Builder(replace(task, operands=()))
    builder.bind(partial, packed=True)
    builder.sink({"row": [0, 1, 2], "column": [3]}, "column", 1 if columns % 4 else 4)
    builder.parameters(rows=rows, columns=columns, quads=quads)
    builder.parameters(splits=partial.shape[0], line=partial.shape[-1])
    workgroups = ceil_div(rows * quads, ATTENTION_MERGE("workgroup"))
    return builder.launch(ATTENTION_MERGE, workgroups, statistics=op.role == Role.STATISTICS)
