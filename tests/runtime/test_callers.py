"""Bytecode differs between versions of Python, so this runs on every host."""

import sys
from contextlib import ExitStack, nullcontext

from webtensor.runtime.callers import opens_a_block


class Probe(nullcontext):
    def __init__(self, seen):
        super().__init__()
        seen.append(opens_a_block(sys._getframe(1)))


def test_a_call_knows_whether_it_opens_a_block():
    for _ in range(50):  # Until the interpreter has specialised the calls.
        seen = []
        with Probe(seen), Probe(seen=seen) as _:
            Probe(seen)
        with ExitStack() as stack:
            stack.enter_context(Probe(seen))
        first = second = Probe(seen)
        with first, second:
            pass
        assert seen == [True, True, False, False, False]
