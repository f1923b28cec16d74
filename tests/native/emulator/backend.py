"""A Backend that translates each kernel and runs it on the emulator."""

import itertools
from functools import cache

import numpy as np

from tests.native.emulator.launching import build
from webtensor import translator
from webtensor.backends.protocol import Adapter

#: As a float it is a NaN, and as an index it is out of range.
POISON = 0xFF


class EmulatedBackend:
    lost = ""

    def __init__(self, dialect, order="forward", features=frozenset()):
        self.adapter = Adapter(f"{dialect} source on the CPU", False, 29, 1 << 30, features)
        self.dialect, self.order = dialect, order
        self._numbers = itertools.count()
        self._buffers, self._pipelines = {}, []

    def can_block(self):
        return True

    def allocate(self, nbytes):
        number = next(self._numbers)
        self._buffers[number] = np.full(nbytes, POISON, np.uint8)
        return number

    def free(self, buffer):
        del self._buffers[buffer]

    def write(self, buffer, data, offset=0):
        self._buffers[buffer][offset : offset + data.nbytes] = data.reshape(-1).view(np.uint8)

    def read(self, parts):
        return np.concatenate([self._buffers[buffer][:nbytes] for buffer, nbytes in parts])

    async def read_async(self, parts):
        return self.read(parts)

    def compile(self, source, writable, guarded=False):
        translation = _translated(source, self.dialect, guarded)
        self._pipelines.append((build(translation.source, self.dialect), translation, guarded))
        return len(self._pipelines) - 1

    def prepare(self, commands):
        return list(commands)

    def run(self, prepared, buffers, parameters):
        for number, slots, offset, grid in prepared:
            kernel, translation, guarded = self._pipelines[number]
            arguments = [self._buffers[buffers[slot]] for slot in slots]
            if guarded:
                lengths = [argument.nbytes for argument in arguments]
                arguments += lengths if self.dialect == "cuda" else [np.uint32(lengths)]
            own = np.full(translation.parameter_bytes or 4, POISON, np.uint8)
            given = parameters.view(np.uint8)[offset : offset + own.size]
            own[: given.size] = given
            kernel.launch(grid, translation.workgroup, [own, *arguments], self.order)

    run_timed = run

    def wait(self):
        pass


@cache
def _translated(source, dialect, guarded):
    return translator.translate(source, dialect, guarded)
