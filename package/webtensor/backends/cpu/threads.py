"""The threads that share blocks with the caller.

`concurrent.futures` would refuse work once the main thread has ended, and hang after a fork.
"""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeAlias, TypeVar

#: Between its NumPy calls a thread needs the GIL, so more than these would mostly wait for it.
_MOST_BY_DEFAULT = 8

_Item = TypeVar("_Item")
_Outcomes: TypeAlias = SimpleQueue[BaseException | None]


def count() -> int:
    """How many threads work at once, the caller included."""
    if sys.platform == "emscripten":
        return 1
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    # OpenMP allows a list, with a count for each level of nesting.
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cores, (asked.isdecimal() and int(asked)) or _MOST_BY_DEFAULT)


def spread(work: Callable[[Iterator[_Item]], None], items: Sequence[_Item]) -> None:
    """Calls `work` in several threads, whose iterators give each item once between them.

    After an error or an interrupt, the other threads end with the item that they are on.
    """
    lanes = min(count(), len(items))
    if lanes <= 1:
        work(iter(items))
        return
    # Threads work far apart, or each would fault in and clear the same huge page of the output.
    span = -(-len(items) // lanes)
    queue = deque(item for start in range(span) for item in items[start::span])
    # A helper joins by taking a ticket, so the caller never waits for one that is slow to wake.
    tickets = deque([lambda: work(_drained(queue))] * (lanes - 1))
    outcomes: _Outcomes = SimpleQueue()
    try:
        _pool.invite(lambda: _help(tickets, queue, outcomes), lanes - 1)
        work(_drained(queue))
    finally:
        queue.clear()
        unused = sum(1 for _ in _drained(tickets))
    for _ in range(lanes - 1 - unused):
        if error := outcomes.get():
            raise error


def _drained(queue: deque[_Item]) -> Iterator[_Item]:
    with suppress(IndexError):
        while True:
            yield queue.popleft()


def _help(tickets: deque[Callable[[], None]], queue: deque[Any], outcomes: _Outcomes) -> None:
    if not (share := next(_drained(tickets), None)):
        return
    try:
        share()
    except BaseException as error:
        queue.clear()
        outcomes.put(error)
    else:
        del share  # A reference to the arrays that outlived the job would make a write copy them.
        outcomes.put(None)


class _Pool:
    """Daemons, started on first use, so that they never hold up the interpreter's exit."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._threads: list[Thread] = []
        self._calls: SimpleQueue[Callable[[], None] | None] = SimpleQueue()

    def invite(self, call: Callable[[], None], helpers: int) -> None:
        threads, calls = self._threads, self._calls
        # Where no thread can be started, as during the exit, the caller does all of the work.
        with suppress(RuntimeError):
            while len(threads) < helpers and not sys.is_finalizing():
                thread = Thread(target=_serve, args=[calls], name="webtensor", daemon=True)
                thread.start()
                threads.append(thread)
        for _ in threads[:helpers]:
            calls.put(call)

    def stop(self) -> None:
        threads, calls = self._threads, self._calls
        self.forget()
        calls.put(None)
        for thread in threads:
            thread.join()


def _serve(calls: SimpleQueue[Callable[[], None] | None]) -> None:
    while call := calls.get():
        call()
        del call
    calls.put(None)


_pool = _Pool()

if sys.platform != "win32" and sys.platform != "emscripten":
    # Python warns of a fork in a process that has threads, so ours end first.
    os.register_at_fork(before=_pool.stop, after_in_child=_pool.forget)
