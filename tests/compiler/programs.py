"""Random array programs, run on webtensor and on NumPy in step.

Values stay small whole numbers, so the two must agree exactly however work is fused or ordered.
"""

import operator
import random

import numpy as np

import webtensor as wt

LENGTHS = (1, 2, 3, 4, 4, 5, 8, 8, 12, 17)


class Program:
    """`arrays` holds pairs of a webtensor array and its NumPy twin; `log` says what was done."""

    def __init__(self, source):
        """`source` is a seed or a `random.Random`."""
        self.random = random.Random(source) if isinstance(source, int) else source
        self.dtype = self.random.choice(["float32", "float32", "int32", "int64", "int16", "int8"])
        self.arrays = []
        self.log = []

    def run(self, steps):
        actions = [self.create, self.concatenate, self.take, self.matmul, self.evaluate]
        actions += [self.order, self.pick_out, self.write_at]
        actions += [self.view, self.combine] * 4 + [self.reduce, self.write, self.forget] * 2
        self.create()
        for _ in range(steps):
            self.random.choice(actions)()
        self.random.shuffle(self.arrays)
        while self.arrays:
            self.check(*self.arrays.pop())

    def check(self, ours, theirs):
        np.testing.assert_array_equal(ours.numpy(), theirs, "\n".join(self.log), strict=True)

    def pick(self):
        return self.random.choice(self.arrays[-3:] if self.random.random() < 0.6 else self.arrays)

    def both(self, label, function, *pairs):
        self.log.append(f"{label} of {[theirs.shape for _, theirs in pairs]}")
        ours, theirs = zip(*pairs, strict=True)
        return function(wt, *ours), function(np, *theirs)

    def keep(self, pair):
        """Adds a newly computed pair, in the program's dtype and with small values."""
        ours, theirs = pair
        if np.abs(theirs).max(initial=0) > 100:
            ours, theirs = ours.clip(-9, 9), theirs.clip(-9, 9)
        self.arrays.append((ours.astype(self.dtype), np.array(theirs, self.dtype, order="C")))

    def fresh(self, shape):
        if self.random.random() < 0.15:
            return wt.full(shape, 2, self.dtype), np.full(shape, 2, self.dtype)
        values = np.random.default_rng(self.random.getrandbits(32)).integers(-4, 5, shape)
        return wt.asarray(values, self.dtype), values.astype(self.dtype)

    def fitting(self, shape):
        """An array that broadcasts to the shape: by preference one that exists, or a part of it."""
        for ours, theirs in self.random.sample(self.arrays, len(self.arrays)):
            wanted = shape[len(shape) - theirs.ndim :]
            if theirs.ndim <= len(shape) and all(map(operator.ge, theirs.shape, wanted)):
                starts = [self.random.randint(0, n) for n in np.subtract(theirs.shape, wanted)]
                key = (*map(slice, starts, np.add(starts, wanted)), ...)
                return (ours, theirs) if theirs.shape == wanted else (ours[key], theirs[key])
        return self.fresh([self.random.choice((1, n, n)) for n in shape])

    def key(self, shape):
        key = []
        for length in shape:
            start, stop = sorted(self.random.randint(0, length) for _ in range(2))
            options = [
                slice(None),
                slice(None, None, -1),
                slice(start, stop + 1),
                slice(1, None, 2),
            ]
            key.append(
                self.random.choice([*options, slice(None), start - 1 if length else options[0]])
            )
        if self.random.random() < 0.2:
            key.insert(self.random.randint(0, len(key)), None)
        return (*key, ...)

    def create(self):
        self.arrays.append(self.fresh(self.random.choices(LENGTHS, k=self.random.randint(1, 3))))

    def view(self):
        pair = self.pick()
        shape, size = pair[1].shape, pair[1].size
        key, order = self.key(shape), self.random.sample(range(len(shape)), len(shape))
        factor = self.random.choice([n for n in range(1, 9) if size % n == 0])
        views = {
            f"index {key}": lambda xp, x: x[key],
            f"transpose {order}": lambda xp, x: xp.transpose(x, order),
            f"reshape {factor}": lambda xp, x: x.reshape(factor, size // factor),
        }
        if size < 200:
            views["broadcast"] = lambda xp, x: xp.broadcast_to(x, (4, *shape))
        self.arrays.append(self.both(*self.random.choice(list(views.items())), pair))

    def combine(self):
        formulas = {
            "add": lambda xp, x, y: x + y,
            "scale": lambda xp, x, y: 2 * x - y * x,
            "where": lambda xp, x, y: xp.where(x > y, x, -y),
            "abs": lambda xp, x, y: abs(x - 1),
        }
        pair = self.pick()
        formula = self.random.choice(list(formulas.items()))
        self.keep(self.both(*formula, pair, self.fitting(pair[1].shape)))

    def reduce(self):
        pair = self.pick()
        name = self.random.choice(
            ["sum", "sum", "max", "argmin", "any"] if pair[1].size else ["sum"]
        )
        axes = tuple(axis for axis in range(pair[1].ndim) if self.random.random() < 0.5)
        axis = (axes or [None])[0] if name == "argmin" else axes
        keepdims = self.random.random() < 0.5

        def reduction(xp, x):
            return getattr(xp, name)(x, axis=axis, keepdims=keepdims)

        self.keep(self.both(f"{name} {axis} {keepdims}", reduction, pair))

    def matmul(self):
        pair = self.pick()
        if pair[1].ndim:
            depth, columns = pair[1].shape[-1], self.random.choice(LENGTHS)
            other = self.fitting((columns, depth))
            if other[1].shape == (columns, depth):
                self.keep(self.both("matmul", lambda xp, x, y: x @ y.T, pair, other))

    def concatenate(self):
        pair = self.pick()
        other = self.fitting(pair[1].shape)
        if pair[1].ndim and other[1].shape == pair[1].shape and pair[1].size < 2000:
            axis = self.random.randrange(pair[1].ndim)
            self.keep(self.both(f"join {axis}", lambda xp, *xs: xp.concat(xs, axis), pair, other))

    def take(self):
        pair, other = self.pick(), self.pick()
        if pair[1].ndim and 0 < pair[1].size * other[1].size < 5000:
            axis = self.random.randrange(pair[1].ndim)

            def take(xp, x, y):
                indices = y.astype("int32") % x.shape[axis] - 1
                return xp.take(x, indices, axis)

            self.keep(self.both(f"take {axis}", take, pair, other))

    def write(self):
        pair = self.pick()
        key, style = self.key(pair[1].shape), self.random.choice(["=", "+=", "formula"])
        value = self.fitting(pair[1][key].shape)

        def write(xp, x, y):
            if style == "+=":
                x[key] += y
            elif style == "=":
                # In one dimension NumPy can read what it has just written, when the steps differ.
                x[key] = y.copy() if xp is np else y
            else:
                x[key] = x[key] - y

        if pair[1].flags.writeable and np.abs(value[1]).max(initial=0) < 100:
            self.both(f"write {key} {style}", write, pair, value)

    def order(self):
        pair = self.pick()
        formulas = {
            "cumsum": lambda xp, x: xp.cumsum(x, axis),
            "sort": lambda xp, x: xp.sort(x, axis),
            "argsort": lambda xp, x: xp.argsort(x, axis, stable=True),
            "search": lambda xp, x: xp.searchsorted(xp.sort(x, None), x + 1),
        }
        if pair[1].ndim:
            axis = self.random.randrange(pair[1].ndim)
            name, formula = self.random.choice(list(formulas.items()))
            self.keep(self.both(f"{name} {axis}", formula, pair))

    def fancy_key(self, shape):
        """A function from an array to a key, with a mask or indices computed from that array."""
        style, axis = (
            self.random.choice(["mask", "rows", "pairs"]),
            self.random.randrange(len(shape)),
        )
        count = self.random.choice(LENGTHS)
        before = (slice(None, None, self.random.choice((1, -1))),) * axis

        def key(x):
            if style == "mask":
                return (*before, x[(0,) * axis] > 0)
            numbers = x.reshape(-1)[:count].astype("int64")
            if style == "rows" or axis == 0:
                return (*before, numbers % shape[axis])
            return (numbers % shape[0] - 1, *before[1:], numbers[::-1] % shape[axis])

        return f"{style} {axis}", key

    def pick_out(self):
        pair = self.pick()
        if pair[1].ndim and 0 < pair[1].size < 2000:
            label, key = self.fancy_key(pair[1].shape)
            self.keep(self.both(f"read {label}", lambda xp, x: x[key(x)], pair))

    def write_at(self):
        pair = self.pick()
        if not (pair[1].ndim and pair[1].size and pair[1].flags.writeable):
            return
        (label, key), style = self.fancy_key(pair[1].shape), self.random.choice(["=", "+=", "at"])
        value = self.fitting(pair[1][key(pair[1])].shape)

        def write(xp, x, y):
            y = y.copy() if xp is np else y
            if style == "at":
                xp.add.at(x, key(x), xp.broadcast_to(y, x[key(x)].shape).copy())
            elif style == "+=":
                x[key(x)] += y
            else:
                x[key(x)] = y

        if np.abs(value[1]).max(initial=0) < 100:
            self.both(f"write {label} {style}", write, pair, value)

    def evaluate(self):
        chosen = self.random.sample(self.arrays, min(2, len(self.arrays)))
        self.log.append(f"eval {[theirs.shape for _, theirs in chosen]}")
        wt.eval([ours for ours, _ in chosen])
        if self.random.random() < 0.3:
            self.check(*chosen[0])

    def forget(self):
        """Unnamed intermediates are the ones that fuse, and whose memory is written over."""
        kept = [pair for pair in self.arrays[:-1] if self.random.random() < 0.4]
        self.arrays = [*kept, self.arrays[-1]]
