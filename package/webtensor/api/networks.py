"""Contracts a network of arrays with labelled axes, two at a time, as matrix products."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import combinations
from math import prod
from typing import NamedTuple, TypeAlias

from webtensor.api.array import Array, view_of
from webtensor.api.creation import zeros
from webtensor.api.diagonals import diagonal_view
from webtensor.api.joining import concatenate
from webtensor.api.products import matmul
from webtensor.api.shapes import reshape, transpose
from webtensor.api.splitting import sliced
from webtensor.graph.dtypes import widened
from webtensor.graph.node import common_device

Labels: TypeAlias = tuple[Hashable, ...]

#: An intermediate result may always have this many elements, however small the operands are.
_SMALL = 1 << 22


class Term(NamedTuple):
    """An array, and a label for each of its axes."""

    array: Array
    labels: Labels

    def arranged(self, labels: Sequence[Hashable]) -> Array:
        """A view with an axis for each of these labels. Those that it lacks have length 1."""
        own = transpose(self.array, [self.labels.index(x) for x in labels if x in self.labels])
        lengths = dict(zip(self.labels, self.array.shape, strict=True))
        return reshape(own, [lengths.get(label, 1) for label in labels])


class _Step(NamedTuple):
    """Two terms leave the list, and their product joins its end."""

    first: int
    second: int
    kept: frozenset[Hashable]


def contract(name: str, terms: Sequence[Term], output: Labels) -> Array:
    """The product of terms of one dtype, summed over the labels that are not in `output`.

    Axes of length 1 broadcast. A lone term with nothing to sum gives a view.
    """
    terms = [_without_repeats(name, term) for term in terms]
    lengths = _lengths(name, terms)
    if len(terms) == 1 and len(lengths) == len(output):
        return terms[0].arranged(output)
    dtype, device = terms[0].array.dtype, "auto"
    if 0 in lengths.values():
        for term in terms:
            device = common_device(device, term.array.device)
        return zeros([lengths[label] for label in output], dtype, device=device)
    terms = [_squeezed(term) for term in terms]
    if dtype.kind == "f" and (len(terms) > 2 or any(_private(terms, output))):
        # A matmul accumulates in 32 bits, but would round what it hands to the next step.
        terms = [Term(x.astype(widened(dtype), copy=False), labels) for x, labels in terms]
    terms = list(map(_summed, terms, _private(terms, output)))
    room = max(_SMALL, _size(output, lengths), *(term.array.size for term in terms))
    return _within(room, terms, output).astype(dtype, copy=False)


def _without_repeats(name: str, term: Term) -> Term:
    """A label that occurs twice selects a diagonal."""
    for label, count in Counter(term.labels).items():
        if count > 1:
            array, labels = term
            axes = [axis for axis, each in enumerate(labels) if each == label]
            if len({array.shape[axis] for axis in axes}) > 1:
                raise ValueError(
                    f"{name}: the axes labelled {label!r} in shape {array.shape} differ in length"
                )
            others = [each for each in labels if each != label]
            term = Term(view_of(array, diagonal_view(array._view, axes)), (*others, label))
    return term


def _lengths(name: str, terms: Sequence[Term]) -> dict[Hashable, int]:
    lengths: dict[Hashable, int] = {}
    for array, labels in terms:
        for label, length in zip(labels, array.shape, strict=True):
            if lengths.get(label, 1) == 1:
                lengths[label] = length
            elif length not in (1, lengths[label]):
                shapes = " ".join(str(term.array.shape) for term in terms)
                raise ValueError(
                    f"{name}: operands could not be broadcast together with shapes {shapes} "
                    f"({lengths[label]} != {length})"
                )
    return lengths


def _size(labels: Iterable[Hashable], lengths: Mapping[Hashable, int]) -> int:
    return prod(lengths[label] for label in labels)


def _squeezed(term: Term) -> Term:
    pairs = zip(term.labels, term.array.shape, strict=True)
    return Term(term.array.squeeze(), tuple(label for label, length in pairs if length != 1))


def _private(terms: Sequence[Term], output: Labels) -> list[set[Hashable]]:
    """For each term, the labels that occur nowhere else."""
    uses = Counter([*output, *(label for term in terms for label in term.labels)])
    return [{label for label in term.labels if uses[label] == 1} for term in terms]


def _summed(term: Term, dropped: set[Hashable]) -> Term:
    if not dropped:
        return term
    array, labels = term
    axes = [labels.index(label) for label in dropped]
    total = array.any(axes) if array.dtype.kind == "b" else array.sum(axes, array.dtype)
    return Term(total, tuple(label for label in labels if label not in dropped))


def _within(room: int, terms: list[Term], output: Labels) -> Array:
    """The contraction, halved along a label while some intermediate has over `room` elements.

    In "ij,ik,il->jkl", for one, every order of pairs would hold a copy of an operand for each
    column of another.
    """
    lengths = _lengths("einsum", terms)
    steps = _greedy_order([frozenset(term.labels) for term in terms], output, lengths)
    largest = max((step.kept for step in steps), key=lambda x: _size(x, lengths), default=())
    if _size(largest, lengths) <= room:
        for first, second, kept in steps:
            rest = [term for i, term in enumerate(terms) if i not in (first, second)]
            terms = [*rest, _product(terms[first], terms[second], kept, output)]
        return terms[0].arranged(output).copy()
    label = max((each for each in lengths if each in largest), key=lengths.__getitem__)
    middle = lengths[label] // 2
    low, high = (
        _within(room, [_part(term, label, *span) for term in terms], output)
        for span in ((0, middle), (middle, lengths[label]))
    )
    return concatenate([low, high], output.index(label)) if label in output else low + high


def _part(term: Term, label: Hashable, start: int, stop: int) -> Term:
    array, labels = term
    if label not in labels:
        return term
    return Term(sliced(array, labels.index(label), start, stop), labels)


def _greedy_order(
    groups: list[frozenset[Hashable]], output: Labels, lengths: Mapping[Hashable, int]
) -> list[_Step]:
    """Each step frees the most memory that any can, and of equals takes the least work."""

    def cost(step: _Step) -> tuple[bool, int, int]:
        a, b = groups[step.first], groups[step.second]
        growth = _size(step.kept, lengths) - _size(a, lengths) - _size(b, lengths)
        return bool(a and b) and a.isdisjoint(b), growth, _size(a | b, lengths)

    steps = []
    while len(groups) > 1:
        uses = Counter([*output, *(label for group in groups for label in group)])
        choices = [
            _Step(i, j, frozenset(x for x in a | b if uses[x] > (x in a) + (x in b)))
            for (i, a), (j, b) in combinations(enumerate(groups), 2)
        ]
        steps.append(step := min(choices, key=cost))
        groups = [*(group for i, group in enumerate(groups) if i not in step[:2]), step.kept]
    return steps


def _product(a: Term, b: Term, kept: frozenset[Hashable], output: Labels) -> Term:
    """One broadcast multiplication if nothing is summed, and otherwise one batch of matmuls."""
    both = dict.fromkeys(a.labels + b.labels)
    order = [*(x for x in output if x in both), *(x for x in both if x not in output)]
    if len(kept) == len(both):
        return Term(a.arranged(order) * b.arranged(order), tuple(order))
    if next((x not in a.labels for x in order if (x in a.labels) != (x in b.labels)), False):
        a, b = b, a  # So that the result need not be transposed.
    batch = [x for x in order if x in a.labels and x in b.labels and x in kept]
    rows = [x for x in a.labels if x not in b.labels]
    columns = [x for x in b.labels if x not in a.labels]
    # Merging axes may copy an operand, so they take the order of the larger one.
    inner = [x for x in max(a, b, key=lambda term: term.array.size).labels if x not in kept]
    lengths = _lengths("einsum", [a, b])
    stack, depth = [lengths[x] for x in batch], _size(inner, lengths)
    result = matmul(
        reshape(a.arranged(batch + rows + inner), (*stack, -1, depth)),
        reshape(b.arranged(batch + inner + columns), (*stack, depth, -1)),
    )
    labels = (*batch, *rows, *columns)
    return Term(reshape(result, [lengths[x] for x in labels]), labels)
