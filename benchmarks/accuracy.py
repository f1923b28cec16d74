"""Measures the error of each maths function on the GPU, and rewrites docs/numerics.md's tables.

Run it as `python -m benchmarks.accuracy`.
"""

import argparse
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import webtensor as wt

Values = NDArray[Any]

PAGE = Path(__file__).resolve().parents[1] / "docs" / "numerics.md"
START, END = "<!-- measured: start -->", "<!-- measured: end -->"
TINY = float(np.finfo(np.float32).tiny)
NUMPY_FUNCTIONS = (
    "cbrt exp exp2 expm1 log log2 log10 log1p "
    "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
)
COMPLEX_FUNCTIONS = (
    "sqrt reciprocal sign exp expm1 log log2 log10 "
    "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
)


@dataclass(frozen=True)
class Case:
    label: str
    function: Callable[..., Any]
    reference: Callable[..., Values]
    operands: tuple[Values, ...]
    #: The bound is on the absolute error, because the relative error is not small here.
    absolute: bool = False


def sample(count: int, rng: np.random.Generator) -> Values:
    """Both signs of every binade, and more where the functions bend or cross zero."""
    part = count // 4
    magnitudes = np.concatenate(
        [
            2 ** rng.uniform(-126, 127.999, part),
            2 ** rng.uniform(-14, 14, part),
            rng.uniform(0, 4, part),
            1 + rng.uniform(-1, 1, part) * 2 ** rng.uniform(-24, 0, part),
            np.arange(1, 10_000) * (np.pi / 2),
        ]
    )
    return rng.permutation(magnitudes * rng.choice([-1, 1], magnitudes.size)).astype(np.float32)


def logistic(x: Values) -> Values:
    return 1 / (1 + np.exp(-x))


def gelu(x: Values) -> Values:
    return np.asarray(x * np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2)


def gelu_tanh(x: Values) -> Values:
    return np.asarray(x * logistic(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def cases(count: int) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    x, y = sample(count, rng), sample(count, rng)
    for name in NUMPY_FUNCTIONS.split():
        yield Case(f"`{name}`", getattr(wt, name), getattr(np, name), (x,))
    for name in ("atan2", "hypot"):
        yield Case(f"`{name}`", getattr(wt, name), getattr(np, name), (x, y))

    # These exponents spread the results over the whole range, whose ends are the hardest.
    exponents = (rng.uniform(-126, 128, x.size) / np.log2(np.abs(x))).astype(np.float32)
    yield Case("`pow`", wt.pow, np.pow, (np.r_[x, np.abs(x)], np.r_[y, exponents]))

    near = (np.maximum(x, y) > -2) & (np.maximum(x, y) < 1e-30)
    for name in ("logaddexp", "logaddexp2"):
        function, reference = getattr(wt, name), getattr(np, name)
        yield Case(f"`{name}`", function, reference, (x[~near], y[~near]))
        label = f"`{name}`, larger operand in (-2, 1e-30)"
        yield Case(label, function, reference, (x[near], y[near]), absolute=True)

    yield Case("`erf`", wt.erf, np.vectorize(math.erf), (x,))
    yield Case("`nn.sigmoid`", wt.nn.sigmoid, logistic, (x,))
    yield Case("`nn.silu`", wt.nn.silu, lambda v: v * logistic(v), (x,))
    yield Case("`nn.gelu`", wt.nn.gelu, gelu, (x,))
    tanh_form = partial(wt.nn.gelu, approximate="tanh")
    yield Case("`nn.gelu`, tanh form", tanh_form, gelu_tanh, (x[x >= -2],))
    yield Case("`nn.gelu`, tanh form, below -2", tanh_form, gelu_tanh, (x[x < -2],), absolute=True)


def log1p(z: Values) -> Values:
    """NumPy's rounds 1 + z, which loses a small z."""
    return np.where(np.abs(z) < 1e-4, z - z**2 / 2 + z**3 / 3, np.log1p(z))


def complex_cases(count: int) -> Iterator[Case]:
    rng = np.random.default_rng(1)
    z, w = ((sample(count, rng) + 1j * sample(count, rng)).astype(np.complex64) for _ in range(2))
    for name in ("multiply", "divide"):
        yield Case(f"`{name}`", getattr(wt, name), getattr(np, name), (z, w))
    for name in COMPLEX_FUNCTIONS.split():
        yield Case(f"`{name}`", getattr(wt, name), getattr(np, name), (z,))
    yield Case("`log1p`", wt.log1p, log1p, (z,))
    yield Case("`exp2`, imaginary part below 2^22", wt.exp2, np.exp2, (z[np.abs(z.imag) < 2**22],))
    mild = (np.abs(w * np.log(z)) < 2) & (np.abs(w) < 4)
    yield Case("`pow`, `abs(w * log(z)) < 2`, `abs(w) < 4`", wt.pow, np.pow, (z[mild], w[mild]))


def measure_complex(case: Case) -> str:
    """The case's row, for results so far above underflow that a flushed part is no error."""
    exact = case.reference(*(operand.astype(np.complex128) for operand in case.operands))
    normal = np.isfinite(exact.astype(np.complex64)) & (np.abs(exact) >= TINY * 2**24)
    actual = case.function(*map(wt.asarray, case.operands)).numpy()
    error = np.abs(actual - exact)[normal] / np.abs(exact[normal])
    return f"| {case.label} | {error.max():.1e} |"


def measure(case: Case) -> str:
    """The case's row of the table. An unexpected NaN or infinity shows in it as such."""
    actual = case.function(*map(wt.asarray, case.operands)).numpy()
    exact = case.reference(*(operand.astype(np.float64) for operand in case.operands))
    error = np.abs(actual - exact)
    if case.absolute:
        return f"| {case.label} | | | {error.max():.1e} |"
    normal = np.isfinite(exact.astype(np.float32)) & (np.abs(exact) >= TINY)
    error, exact = error[normal], np.abs(exact[normal])
    ulps = error / 2.0 ** (np.frexp(exact)[1] - 24)
    return f"| {case.label} | {ulps.max():.2f} | {(error / exact).max():.1e} | |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=4_000_000, help="inputs for each function")
    parser.add_argument("--device", default="gpu")
    options = parser.parse_args()

    with wt.use(options.device), np.errstate(all="ignore"):
        lines = [
            f"Largest errors over {options.samples:,} inputs, on {wt.info().gpu}:",
            "",
            "| Function | ULP | Relative | Absolute |",
            "|---|--:|--:|--:|",
            *map(measure, cases(options.samples)),
            "",
            "| complex64 function | Error, relative to the result's modulus |",
            "|---|--:|",
            *map(measure_complex, complex_cases(options.samples)),
        ]
    table = "\n".join(lines)
    print(table)
    before, rest = PAGE.read_text(encoding="utf-8").split(START)
    PAGE.write_text(f"{before}{START}\n{table}\n{END}{rest.split(END)[1]}", encoding="utf-8")


if __name__ == "__main__":
    main()
