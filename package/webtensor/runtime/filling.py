"""Makes evaluated nodes from data that arrives piece by piece."""

from math import prod

import numpy as np

from webtensor.graph.dtypes import DType, HostArray, host_dtype
from webtensor.graph.node import Node
from webtensor.graph.view import Shape
from webtensor.runtime import LOCK
from webtensor.runtime.gpu import Gpu


class Filling:
    """Fills `node` in order: on the host, or on a GPU with no copy kept and no room to spare."""

    def __init__(self, shape: Shape, dtype: DType, device: str, gpu: Gpu | None) -> None:
        self.node = Node(None, (), shape, dtype, device)
        self._gpu, self._size, self._filled = gpu, prod(shape) * dtype.itemsize, 0
        #: The bytes that did not fill a word, which is the least that a GPU writes.
        self._spare = np.empty(0, np.uint8)
        if gpu is None:
            self.node.host = np.empty(shape, host_dtype(dtype))
        else:
            with LOCK:
                self.node.buffer = gpu.pool.take_exactly(self._size)

    def append(self, data: HostArray) -> None:
        """Takes the next bytes, from a contiguous array of any dtype."""
        raw = data.reshape(-1).view(np.uint8)
        if self._gpu is None:
            assert self.node.host is not None
            self.node.host.reshape(-1).view(np.uint8)[self._filled : self._filled + raw.size] = raw
            self._filled += raw.size
            return
        if self._spare.size or raw.size % 4:
            is_last = self._filled + self._spare.size + raw.size == self._size
            padding = np.zeros(-self._size % 4 * is_last, np.uint8)
            raw = np.concatenate([self._spare, raw, padding])
            raw, self._spare = raw[: raw.size & ~3], raw[raw.size & ~3 :].copy()
        if raw.size:
            with LOCK:
                self._gpu.stream(self.node.buffer, raw, self._filled)
            self._filled += raw.size
