"""A command queue that knows how far the GPU has got."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import Metal

from webtensor.errors import DeviceError

_LOST = "No array on 'metal' can be trusted after that, so compute them again."


class Queue:
    """Command buffers are numbered from 1 as they are committed, and `latest` is the last."""

    def __init__(self, device: Any) -> None:
        self.latest = 0
        self._queue = _made(device.newCommandQueue(), "command queue")
        self._unfinished: deque[tuple[int, Any]] = deque()
        self._error: tuple[int, str] | None = None

    @contextmanager
    def encoding(self, kind: Literal["compute", "blit"]) -> Iterator[Any]:
        """The encoder of command buffer `latest`, which is committed if the block succeeds."""
        # A command buffer keeps the memory that it used alive, so finished ones are let go.
        self.has_finished(self.latest)
        self.latest += 1
        commands = _made(self._queue.commandBuffer(), "command buffer")
        begin = commands.computeCommandEncoder if kind == "compute" else commands.blitCommandEncoder
        encoder = _made(begin(), "command encoder")
        try:
            yield encoder
        finally:
            encoder.endEncoding()  # Or Metal aborts the process, even for a KeyboardInterrupt.
        try:
            commands.commit()
        finally:
            self._unfinished.append((self.latest, commands))

    @property
    def failure(self) -> str:
        """That of the first command buffer that is known to have failed."""
        return f"Metal reported an error: {self._error[1]}." if self._error else ""

    def unfinished(self) -> list[Any]:
        """The command buffers that may still be running."""
        return [commands for _, commands in self._unfinished]

    def has_finished(self, number: int) -> bool:
        """Whether this command buffer and all before it have. It does not wait."""
        while self._unfinished and self._unfinished[0][0] <= number:
            commands = self._unfinished[0][1]
            status = commands.status()
            if status == Metal.MTLCommandBufferStatusError:
                error = commands.error()
                self._error = self._error or (error.code(), str(error.localizedDescription()))
            elif status != Metal.MTLCommandBufferStatusCompleted:
                return False
            self._unfinished.popleft()
        return True

    def finish(self, number: int) -> None:
        """Waits for this command buffer and all before it. Raises if any has ever failed."""
        while not self.has_finished(number):
            self._unfinished[0][1].waitUntilCompleted()
        if self._error is None:
            return
        code, description = self._error
        if code == Metal.MTLCommandBufferErrorOutOfMemory:
            raise MemoryError(
                f"Metal ran out of memory: {description}. {_LOST} Then use smaller arrays, or "
                "close other programs."
            )
        raise DeviceError(
            f"Metal reported an error: {description}. {_LOST} If macOS stopped work that took too "
            "long, call wt.eval more often; otherwise use 'gpu'."
        )


def _made(handle: Any, what: str) -> Any:
    if handle is None:
        raise DeviceError(f"Metal could not make a {what}. Restart Python, or use 'gpu'.")
    return handle
