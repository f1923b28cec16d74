"""All that the runtime asks of a GPU."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from webtensor.graph.dtypes import HostArray

#: Each dispatch sees this many bytes of the parameters, from its own offset.
PARAMETER_WINDOW = 4096

#: A pipeline, the slots of its buffers, the offset of its parameters, and its workgroup counts.
Command: TypeAlias = tuple[int, tuple[int, ...], int, tuple[int, int, int]]
#: Gives the seconds that each command took on the GPU, or None where it cannot wait for them.
Timings: TypeAlias = Callable[[], Sequence[float] | None]


class Adapter(NamedTuple):
    description: str
    software: bool
    max_buffers: int
    max_bytes: int
    #: Its matrix units: "mma.f16", "mma.bf16" and "mma.tf32" on CUDA, "simdgroup" on Metal.
    features: frozenset[str] = frozenset()


class Backend(Protocol):
    """Buffers and pipelines are numbers, never reused. Work happens in the order it is given.

    A failed allocation raises MemoryError, and any other failure DeviceError: at once, or where
    the interface reports it late, from the next `read` or `wait`.
    """

    adapter: Adapter

    @property
    def lost(self) -> str:
        """Why none of its buffers can be trusted, once that is known. A new one may still work."""

    def can_block(self) -> bool:
        """Whether `read` and `wait` are possible in the calling context."""

    def allocate(self, nbytes: int) -> int: ...

    def free(self, buffer: int) -> None: ...

    def write(self, buffer: int, data: HostArray, offset: int = 0) -> None:
        """Copies a contiguous array into a buffer. Its bytes and the offset make whole words."""

    def read(self, parts: Sequence[tuple[int, int]]) -> HostArray:
        """The first bytes of several buffers, as (buffer, nbytes), end to end in one array."""

    async def read_async(self, parts: Sequence[tuple[int, int]]) -> HostArray: ...

    def compile(self, source: str, writable: tuple[bool, ...], guarded: bool = False) -> int:
        """Binding 0 is the parameters; `writable` describes the storage bindings after it.

        A `guarded` kernel is a user's, whose accesses must be kept in range as WebGPU keeps all.
        """

    def prepare(self, commands: Sequence[Command]) -> Any:
        """The commands in whatever form is quickest to run again and again."""

    def run(self, prepared: Any, buffers: Sequence[int], parameters: HostArray) -> None:
        """`buffers` has one for each slot."""

    def run_timed(
        self, commands: Sequence[Command], buffers: Sequence[int], parameters: HostArray
    ) -> Timings | None:
        """`run`, for a profile. None if the adapter has no clock."""

    def wait(self) -> None: ...
