"""The stand-in's queue, command buffers and encoders. Work runs as late as Metal would allow."""

from collections import deque
from math import prod
from time import perf_counter

import numpy as np

from tests.native.metal_device.bridge import CONSTANTS, Error, NSObject, autoreleased, require

_NOT_ENQUEUED, _COMMITTED, _COMPLETED, _ERROR = (
    CONSTANTS[f"MTLCommandBufferStatus{name}"]
    for name in ("NotEnqueued", "Committed", "Completed", "Error")
)
_MAX_COMMAND_BUFFERS = 64
_MAX_ARGUMENTS = 31
_MAX_INLINE_BYTES = 4096


class CommandQueue(NSObject):
    def __init__(self, machine):
        super().__init__(machine)
        self._waiting = deque()

    def commandBuffer(self):
        """A full queue blocks until its oldest work is done."""
        if len(self._waiting) >= _MAX_COMMAND_BUFFERS:
            self._waiting.popleft()._run()
        return autoreleased(CommandBuffer(self._machine, self._waiting))


class CommandBuffer(NSObject):
    """Like Metal's, it holds the buffers that it uses until the host lets go of it."""

    def __init__(self, machine, waiting):
        super().__init__(machine)
        self._waiting, self._steps = waiting, []
        self._started = self._ended = 0.0
        self._status, self._error, self._is_encoding = _NOT_ENQUEUED, None, False

    def computeCommandEncoder(self):
        return autoreleased(ComputeEncoder(self))

    def blitCommandEncoder(self):
        return autoreleased(BlitEncoder(self))

    def commit(self):
        self._require_idle()
        self._status = _COMMITTED
        self._waiting.append(self)
        self._machine.committed += 1

    def waitUntilCompleted(self):
        require(self._status != _NOT_ENQUEUED, "waiting for what is not committed never ends")
        while self._status == _COMMITTED:
            self._waiting.popleft()._run()

    def status(self):
        return self._status

    def error(self):
        return self._error

    def GPUStartTime(self):
        return self._started

    def GPUEndTime(self):
        return self._ended

    def _require_idle(self):
        require(self._status == _NOT_ENQUEUED, "a command buffer is committed once")
        require(not self._is_encoding, "the last encoder has ended")

    def _run(self):
        machine = self._machine
        failure, machine.next_failure = machine.next_failure, None
        machine.completed += 1
        self._status = _ERROR if failure else _COMPLETED
        if failure:
            self._error = Error(machine, failure, CONSTANTS[f"MTLCommandBufferError{failure}"])
            return
        self._started = perf_counter()
        for step in self._steps:
            step()
        self._ended = perf_counter()


class Encoder(NSObject):
    def __init__(self, commands):
        super().__init__(commands._machine)
        commands._require_idle()
        commands._is_encoding = True
        self._commands = commands

    def endEncoding(self):
        self._require_open()
        self._commands._is_encoding = False
        self._commands = None

    def _require_open(self):
        require(self._commands, "the encoder has not ended")

    def _add(self, step):
        self._require_open()
        self._commands._steps.append(step)


class BlitEncoder(Encoder):
    def copyFromBuffer_sourceOffset_toBuffer_destinationOffset_size_(self, a, start, b, to, size):
        require(size and not (start | to | size) % 4, "a copy is of whole words")
        require(start + size <= a._memory.size and to + size <= b._memory.size, "a copy fits")
        self._add(lambda: np.copyto(b._memory[to : to + size], a._memory[start : start + size]))


class ComputeEncoder(Encoder):
    def __init__(self, commands):
        super().__init__(commands)
        self._pipeline, self._table = None, {}

    def setComputePipelineState_(self, pipeline):
        self._require_open()
        self._pipeline = pipeline

    def setBytes_length_atIndex_(self, data, length, index):
        require(0 < length == len(data) <= _MAX_INLINE_BYTES, "inline bytes are few, and all given")
        self._set(index, None, np.frombuffer(data, np.uint8).copy())

    def setBuffers_offsets_withRange_(self, buffers, offsets, indices):
        first, count = indices
        require(len(buffers) == len(offsets) == count, "the range counts the buffers")
        for index, (buffer, offset) in enumerate(zip(buffers, offsets, strict=True), first):
            self._set(index, buffer, buffer._memory[offset:])

    def dispatchThreadgroups_threadsPerThreadgroup_(self, grid, block):
        pipeline, table, order = self._pipeline, self._table, self._machine.order
        require(pipeline, "a dispatch has a pipeline")
        require(min(*grid, *block) > 0, "a dispatch is not empty")
        require(prod(block) <= pipeline._max_threads, "the pipeline can run that many threads")
        require(pipeline._arguments <= table.keys(), "every argument is set")
        # Metal would keep them, and let a dispatch use those of the one before by mistake.
        self._table = {}

        def step():
            unset = None, np.empty(0, np.uint8)
            arguments = [table.get(index, unset)[1] for index in range(max(table) + 1)]
            pipeline._kernel.launch(grid, block, arguments, order=order)

        self._add(step)

    def _set(self, index, owner, memory):
        self._require_open()
        require(0 <= index < _MAX_ARGUMENTS, "a kernel has 31 buffer arguments")
        self._table[index] = owner, memory
