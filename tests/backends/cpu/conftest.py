import pytest

import webtensor as wt
from webtensor.backends.cpu import blocks, groups, threads, tiles
from webtensor.runtime import eager


@pytest.fixture(autouse=True)
def on_the_cpu():
    with wt.use("cpu"):
        yield


@pytest.fixture
def sweeps(monkeypatch):
    """For each pass over memory, how many steps it took and how many values it stored."""
    seen, run = [], blocks.Sweep.run

    def counted(self, loads, steps, wanted):
        seen.append((len(steps), len(wanted)))
        return run(self, loads, steps, wanted)

    monkeypatch.setattr(blocks.Sweep, "run", counted)
    return seen


@pytest.fixture
def tiny_blocks(monkeypatch):
    """Arrays of a few dozen elements are cut as those of millions are."""
    for name, value in {
        "BLOCK": 16,
        "SMALLEST": 8,
        "LARGEST_BLOCK": 64,
        "_SHORTEST_RUN": 2,
    }.items():
        monkeypatch.setattr(tiles, name, value)
    monkeypatch.setattr(eager, "SMALL", 0)
    monkeypatch.setattr(groups, "_LEAST_WORK", 0)
    monkeypatch.setattr(groups, "_LEAST_SHRINKAGE", 2)


@pytest.fixture
def use_threads(monkeypatch):
    """Sets the number of threads, even past the number of cores."""
    return lambda count: monkeypatch.setattr(threads, "count", lambda: count)
