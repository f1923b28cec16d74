"""Checks that every rank of a job runs. Each knows all the data, so NumPy gives the answers."""

import gc
import resource
import sys
import time
import warnings

import numpy as np
import pytest

import webtensor as wt
from webtensor import distributed as dist
from webtensor.api.trees import Branch

RANK, SIZE = dist.rank(), dist.size()
DATA = np.random.default_rng(0).standard_normal((3, SIZE, 2, 3))
X, V, W = DATA

#: For each collective: ours, and what all the ranks get from all their operands.
COLLECTIVES = {
    op: (lambda x, op=op: dist.all_reduce(x, op), lambda xs, op=op: [getattr(xs, op)(0)] * SIZE)
    for op in ("sum", "mean", "max", "min")
} | {
    "broadcast": (lambda x: dist.broadcast(x, SIZE - 1), lambda xs: [xs[-1]] * SIZE),
    "gather": (dist.all_gather, lambda xs: [xs] * SIZE),
    "average": (lambda x: dist.average_gradients([x, x * 2])[0], lambda xs: [xs.mean(0)] * SIZE),
}


def close(result, expected, tolerance=1e-6):
    assert result.shape == np.shape(expected)
    np.testing.assert_allclose(result.numpy(), expected, rtol=tolerance, atol=tolerance)


def own(xs, dtype=None):
    return wt.asarray(xs[RANK], dtype)


def check_values():
    whole = np.random.default_rng(1).integers(0, 120, (SIZE, 5))
    for name, (ours, theirs) in COLLECTIVES.items():
        for xs in (X, X[:, 0, 0], X[:, :0], X.transpose(0, 2, 1)):
            close(ours(own(xs)), theirs(xs)[RANK], 1e-15)
        for dtype in ("bool", "int8", "uint16", "int64") if name != "average" else ():
            result, expected = ours(own(whole, dtype)), theirs(whole.astype(dtype))[RANK]
            assert result.dtype == (wt.float32 if name == "mean" else expected.dtype)
            close(result, expected)
        if name not in ("max", "min"):
            close(ours(own(X + 1j * V)), theirs(X + 1j * V)[RANK])
    assert dist.all_reduce(2**53 + 1).item() == SIZE * (2**53 + 1)
    for op in ("max", "min"):
        assert wt.isnan(dist.all_reduce(own(np.where(np.eye(SIZE), np.nan, 1)), op)).all()


def check_narrow_floats_add_in_float32():
    mean = dist.all_reduce(wt.full(3, 60_000, wt.float16), "mean")
    assert (mean.dtype, mean.tolist()) == (wt.float16, [60_000] * 3)
    terms = np.array([1.0] + [3 / 512] * (SIZE - 1))
    total = dist.all_reduce(own(terms, wt.bfloat16))
    assert (total.dtype, total.item()) == (wt.bfloat16, round(terms.sum() * 128) / 128)
    for dtype in (wt.float16, wt.bfloat16):
        for ours, theirs in COLLECTIVES.values():
            result = ours(own(np.arange(SIZE), dtype))
            assert result.dtype == dtype
            close(result, theirs(np.arange(SIZE))[RANK])


def check_trees_keep_their_settings_and_ties():
    layer = Branch()
    layer.w = layer.tied = own(X)
    layer.width, layer.bias = 3, None
    for function, expected in ((dist.broadcast, X[0]), (dist.average_gradients, X.mean(0))):
        result, number = function((layer, 2.0))
        assert (result.tied is result.w, result.width, result.bias) == (True, 3, None)
        close(result.w, expected)
        assert number.item() == 2
    close(layer.w, X[RANK])


def check_the_order_of_reading_is_free():
    results = [dist.all_reduce(own(X)), dist.all_reduce(own(V))]
    close(results[RANK % 2], (X, V)[RANK % 2].sum(0))


def check_a_barrier_waits_also_under_jit():
    def step(x):
        dist.barrier()
        return x + 1

    for function in (step, *[wt.jit(step)] * 2):
        time.sleep(0.05 * RANK)
        arrived = time.time()
        function(wt.ones(1))
        left = time.time()
        assert left >= dist.all_reduce(np.float64(arrived), "max").item()


def check_derivatives_against_torch_in_one_process():
    import torch

    for name, (ours, theirs) in COLLECTIVES.items():

        def loss(x, ours=ours):
            return (wt.sin(ours(x * x * x)) * own(W) * x).sum()

        def losses(xs, name=name, theirs=theirs):
            cubes = xs**3
            extreme = name in ("max", "min")
            ys = [getattr(cubes, f"a{name}")(0)] * SIZE if extreme else theirs(cubes)
            return torch.stack(
                [(ys[r].sin() * torch.tensor(W[r]) * xs[r]).sum() for r in range(SIZE)]
            )

        tied = X.copy()
        tied[:, 0, 0] = 0.7
        xs, vs, x, v = torch.tensor(tied), torch.tensor(V), own(tied), own(V)
        slope = torch.autograd.functional.jvp(losses, xs, vs)[1][RANK]
        gradient = torch.autograd.functional.jacobian(losses, xs).sum(0)[RANK]
        curvature = torch.autograd.functional.hvp(lambda xs: losses(xs).sum(), xs, vs)[1][RANK]

        def forward(x, loss=loss, v=v):
            return wt.jvp(loss, (x,), (v,))[1]

        def twice_back(x, loss=loss, v=v):
            return wt.grad(lambda x: (wt.grad(loss)(x) * v).sum())(x)

        for expected, function in (
            (slope, forward),
            (slope, wt.jit(forward)),
            (gradient, wt.grad(loss)),
            (gradient, wt.grad(wt.checkpoint(loss))),
            (gradient, wt.grad(wt.jit(loss))),
            (gradient, wt.jit(wt.grad(loss))),
            (gradient, lambda x, loss=loss: wt.vmap(wt.grad(loss))(wt.stack([x + 1, x, -x]))[1]),
            (gradient, wt.grad(lambda x, loss=loss: wt.vmap(loss)(wt.stack([x, x, x])).mean())),
            (curvature, wt.grad(forward)),
            (curvature, twice_back),
            (curvature, lambda x, loss=loss, v=v: wt.jvp(wt.grad(loss), (x,), (v,))[1]),
        ):
            function(x + 1)  # So that a replay must use the new values.
            close(function(x), expected.numpy(), 1e-9)


def check_a_rank_that_ignores_a_result_still_takes_part():
    def loss(x):
        total = dist.all_reduce(x)
        return (total * 3).sum() if RANK == 0 else x.sum()

    for transform in (wt.grad, lambda f: wt.jit(wt.grad(f)), lambda f: wt.grad(wt.checkpoint(f))):
        close(transform(loss)(own(X)), np.full((2, 3), 3 if RANK == 0 else 4))


def check_a_collective_of_constants_runs_on_every_replay():
    step = wt.jit(lambda x: x + dist.all_reduce(float(RANK)))
    plain = step.__wrapped__
    for function in (step, step if RANK else plain, step):
        assert function(wt.ones(())).item() == 1 + sum(range(SIZE))


def check_disagreements_raise_on_every_rank():
    x, first = wt.ones(2), RANK == 0
    for call, message in (
        (lambda: dist.all_reduce(wt.ones(2 + RANK)), r"shape \(2,\)\n.*shape \(3,\)"),
        (lambda: dist.all_reduce(wt.ones(RANK)), r"shape \(1,\)"),
        (lambda: dist.all_reduce(x.astype("f4" if first else "i4")), "float32.*\n.*int32"),
        (lambda: dist.all_reduce(x, "sum" if first else "max"), "'sum'.*\n.*'max'"),
        (lambda: dist.broadcast(x, RANK), "root=0.*\n.*root=1"),
        (lambda: dist.barrier() if first else dist.all_gather(x), "barrier\n.*all_gather"),
        (lambda: dist.all_reduce(dict.fromkeys("ab" if first else "ba", x)), "'a'.*\n.*'b'"),
        (lambda: dist.average_gradients([x, None] if first else [None, x]), "'0'.*\n.*'1'"),
        (lambda: dist.average_gradients([x] if first else [None]), "no arrays"),
    ):
        with pytest.raises(ValueError, match=f"(?s)disagree.*{message}"):
            call()
    with pytest.raises(ValueError, match="differentiates broadcast"):
        wt.grad(lambda y: (dist.broadcast(y if first else x) * y).sum())(wt.ones(2))
        dist.barrier()
    assert dist.all_reduce(1).item() == SIZE


def check_each_bucket_is_read_back_once():
    grads = [wt.arange(100.0, device="gpu") * (RANK + n) for n in range(6)]
    wt.synchronize(grads)
    for bucket_bytes, buckets in ((1 << 20, 1), (1200, 2), (1, 6)):
        with wt.profile() as profile:
            result = dist.average_gradients([g * 1 for g in grads], bucket_bytes)
        assert [each.direction for each in profile.transfers].count("download") == buckets
        assert not profile.fallbacks
        for n, mean in enumerate(result):
            assert mean.device in ("cuda", "webgpu")
            close(mean, np.arange(100) * (n + (SIZE - 1) / 2))
    result[0][...] = 0
    close(result[1], np.arange(100) * (SIZE + 1) / 2)


def trainer(jitted):
    """A step on this rank's share of a batch, and the same on all of it by hand in NumPy."""
    rng = np.random.default_rng(2)
    x, y = rng.standard_normal((4 * SIZE, 5)), rng.standard_normal((4 * SIZE, 3))
    w, b = rng.standard_normal((5, 3)), np.zeros(3)
    parameters = dist.broadcast([wt.asarray(p + RANK, wt.float32) for p in (w, b)])
    share = [wt.asarray(each[RANK::SIZE], wt.float32) for each in (x, y)]

    def loss(parameters, x, y):
        return ((wt.tanh(x @ parameters[0] + parameters[1]) - y) ** 2).mean()

    def step(x, y):
        value, grads = wt.value_and_grad(loss)(parameters, x, y)
        for p, g in zip(parameters, dist.average_gradients(grads), strict=True):
            p -= 0.1 * g
        return dist.all_reduce(value, "mean")

    def joined():
        h = np.tanh(x @ w + b)
        g = 2 * (h - y) * (1 - h * h) / y.size
        w[...], b[...] = w - 0.1 * x.T @ g, b - 0.1 * g.sum(0)
        return ((h - y) ** 2).mean()

    step = wt.jit(step) if jitted else step
    return lambda: step(*share), joined


def check_losses_are_those_of_the_joined_batch():
    for device in ("cpu", "gpu"):
        for jitted in (False, True):
            with wt.use(device):
                step, joined = trainer(jitted)
                for _ in range(10):
                    close(step(), joined(), 1e-5)


def check_memory_is_flat_over_1000_steps():
    for device, jitted in (("cpu", False), ("gpu", True)):
        with wt.use(device):
            step, marks = trainer(jitted)[0], []
            for count in (200, 800):
                for _ in range(count):
                    step()
                gc.collect()
                kilobytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
                marks.append([sys.getallocatedblocks(), wt.memory().live, kilobytes])
            growth = np.diff(marks, axis=0)[0]
            assert (growth < [400, 1, 4096 * (1024 if sys.platform == "darwin" else 1)]).all(), (
                growth
            )


if __name__ == "__main__":
    warnings.simplefilter("error", wt.FallbackWarning)
    wt.use("cpu")
    for name in sys.argv[1:]:
        globals()[name]()
        dist.barrier()
        if RANK == 0:
            print(name, flush=True)
