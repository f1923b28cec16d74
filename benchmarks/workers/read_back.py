"""Times one small kernel and the blocking read of its result. A page runs this file as text."""

import statistics
from time import perf_counter

import webtensor as wt

#: Firefox's clock counts whole milliseconds.
READS = 50


def read_back_milliseconds(rounds: int) -> float:
    wt.use("gpu")
    x, means = wt.zeros(4), []
    for _ in range(1 + rounds):
        start = perf_counter()
        for _ in range(READS):
            x = x + 1
            values = x.numpy()
        means.append(1000 * (perf_counter() - start) / READS)
    assert values.tolist() == 4 * [READS * (1 + rounds)]
    return statistics.median(means[1:])
