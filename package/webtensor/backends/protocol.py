"""All that the runtime asks of a GPU."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, TypeAlias

from webtensor.graph.dtypes import HostArray

#: Each dispatch sees this many bytes of the parameters, from its own offset.
PARAMETER_WINDOW = 4096

#: A pipeline, its buffers, the offset of its parameters, and its workgroup counts.
Command: TypeAlias = tuple[int, tuple[int, ...], int, tuple[int, int, int]]


class Adapter(NamedTuple):
    description: str
    software: bool
    max_buffers: int
    max_bytes: int


class Backend(Protocol):
    """Buffers and pipelines are numbers, never reused. Work happens in the order it is given.

    A failed allocation raises MemoryError, and any other failure DeviceError: at once, or where
    the interface reports it late, from the next `read` or `wait`.
    """

    adapter: Adapter

    def can_block(self) -> bool:
        """Whether `read` and `wait` are possible in the calling context."""

    def allocate(self, nbytes: int) -> int: ...

    def free(self, buffer: int) -> None: ...

    def write(self, buffer: int, data: HostArray) -> None:
        """Copies a contiguous array, of a whole number of words, to the start of a buffer."""

    def read(self, parts: Sequence[tuple[int, int]]) -> HostArray:
        """The first bytes of several buffers, as (buffer, nbytes), end to end in one array."""

    async def read_async(self, parts: Sequence[tuple[int, int]]) -> HostArray: ...

    def compile(self, source: str, writable: tuple[bool, ...]) -> int:
        """Binding 0 is the parameters; `writable` describes the storage bindings after it."""

    def run(self, commands: Sequence[Command], parameters: HostArray) -> None: ...

    def wait(self) -> None: ...
