"""A contestant that sums along axis 0 with NumPy, and has the flaw that its argument names."""

import sys

from benchmarks.workers.serve import Library, compete


class Flawed(Library):
    def __init__(self, flaw):
        self.flaw = flaw

    def describe(self):
        return {"adapter": "none", "version": "NumPy"}

    def steps(self, operation, inputs, shape):
        print("chatter that is no reply", end="")
        if self.flaw == "crashes":
            raise MemoryError("out of memory")
        if self.flaw == "lacks it":
            return []
        if self.flaw == "one form wrong":
            return [lambda: inputs[0][0], lambda: inputs[0].sum(axis=0)]
        return [lambda: inputs[0].sum(axis=0) + (0.01 if self.flaw == "wrong" else 0)]

    def wait(self, result):
        pass

    def read(self, result):
        return result

    def count(self, step):
        return {"falls back": (1, 1), "caches": (0, 0), "unfused": (2, 0)}.get(self.flaw, (1, 0))


if __name__ == "__main__":
    compete(Flawed(sys.argv[1]))
