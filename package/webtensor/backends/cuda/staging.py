"""Transfers through pinned memory, which the card copies by itself while the host goes on."""

import ctypes
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from webtensor.backends.cuda.driver import Driver
from webtensor.graph.dtypes import HostArray

_PAGES = 4
_PAGE_BYTES = 4 << 20
_ALIGNMENT = 256


class _Page:
    def __init__(self, driver: Driver) -> None:
        self.address: int = driver.cuMemHostAlloc(_PAGE_BYTES, 0)
        self.bytes = np.ctypeslib.as_array(
            (ctypes.c_uint8 * _PAGE_BYTES).from_address(self.address)
        )
        self.used = 0
        #: Marks the stream after the last copy of a page that is full.
        self.copied = driver.event()
        #: The downloads into it, and where each belongs.
        self.arrivals: list[tuple[HostArray, HostArray]] = []

    def empty(self) -> None:
        """Only once its copies have been made."""
        for pinned, destination in self.arrivals:
            destination[:] = pinned
        self.arrivals.clear()
        self.used = 0


class Staging:
    """A ring of pages. The host waits only when it comes round to one that is still in use."""

    def __init__(self, driver: Driver, stream: Any) -> None:
        self._driver, self._stream = driver, stream
        self._pages = deque(_Page(driver) for _ in range(_PAGES))

    def upload(self, address: int, data: HostArray) -> None:
        """`data` may be changed as soon as this returns."""
        source = data.reshape(-1).view(np.uint8)
        for page, start, done, count in self._pieces(source.size):
            page.bytes[start : start + count] = source[done : done + count]
            self._driver.cuMemcpyHtoDAsync(
                address + done, page.address + start, count, self._stream
            )

    def download(self, parts: Sequence[tuple[int, int]]) -> HostArray:
        """These (address, nbytes), end to end, after all that is queued."""
        result = rest = np.empty(sum(nbytes for _, nbytes in parts), np.uint8)
        for address, nbytes in parts:
            for page, start, done, count in self._pieces(nbytes):
                self._driver.cuMemcpyDtoHAsync(
                    page.address + start, address + done, count, self._stream
                )
                page.arrivals.append((page.bytes[start : start + count], rest[:count]))
                rest = rest[count:]
        self.drain()
        return result

    def drain(self) -> None:
        """Waits for the stream."""
        self._driver.cuStreamSynchronize(self._stream)
        for page in self._pages:
            page.empty()

    def _pieces(self, nbytes: int) -> Iterator[tuple[_Page, int, int, int]]:
        """Room for a transfer: a page, the start in it, the start in the transfer, and a length."""
        for done in range(0, nbytes, _PAGE_BYTES):
            count = min(nbytes - done, _PAGE_BYTES)
            if self._pages[0].used + count > _PAGE_BYTES:
                self._turn()
            page = self._pages[0]
            start = page.used
            page.used += count + -count % _ALIGNMENT
            yield page, start, done, count

    def _turn(self) -> None:
        full, oldest = self._pages[0], self._pages[1]
        self._driver.cuEventRecord(full.copied, self._stream)
        if oldest.used:
            self._driver.cuEventSynchronize(oldest.copied)
            oldest.empty()
        self._pages.rotate(-1)
