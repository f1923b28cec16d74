"""The stand-in's device, and the buffers and pipelines that it makes."""

import re
from types import SimpleNamespace

import numpy as np

from tests.native.emulator import build
from tests.native.metal_device.bridge import CONSTANTS, Error, NSObject, require
from tests.native.metal_device.commands import CommandQueue

#: Fills memory that nothing has written or that is gone. As a float it is NaN.
_POISON = 0xFF


class Device(NSObject):
    def __init__(self, machine, name):
        super().__init__(machine)
        self._name = name

    def name(self):
        return self._name

    def isLowPower(self):
        return "Intel" in self._name

    def supportsFamily_(self, family):
        return 1000 < family <= 1000 + self._machine.apple_family

    def maxBufferLength(self):
        return self._machine.max_buffer_length

    def recommendedMaxWorkingSetSize(self):
        return self._machine.working_set

    def newCommandQueue(self):
        return CommandQueue(self._machine)

    def newBufferWithLength_options_(self, length, options):
        require(0 < length <= self._machine.max_buffer_length, "a buffer's length is in range")
        require(options == CONSTANTS["MTLResourceStorageModeShared"], "buffers are shared")
        return None if self._machine.refuses_buffers else Buffer(self._machine, length)

    def newLibraryWithSource_options_error_(self, source, options, error):
        machine = self._machine
        require(options._safe and options._precise, "the default maths mode loses NaN")
        require(options._language, "the language version is stated")
        if machine.library_error:
            return None, Error(machine, machine.library_error)
        library = Library(machine, machine.miscompile(source) if machine.miscompile else source)
        return library, Error(machine, "Compilation succeeded with: warning: unused variable")

    def newComputePipelineStateWithFunction_error_(self, function, error):
        require(function is not None, "a pipeline needs a function")
        if self._machine.pipeline_error:
            return None, Error(self._machine, self._machine.pipeline_error)
        return PipelineState(self._machine, function._source), None


class Buffer(NSObject):
    def __init__(self, machine, length):
        super().__init__(machine)
        self._memory = np.full(length, _POISON, np.uint8)
        machine.allocated += length

    def __del__(self):
        self._machine.allocated -= self._memory.size
        self._memory[:] = _POISON

    def contents(self):
        """An `objc.varlist`, which has no length and does not keep the buffer alive."""
        memory = self._memory

        def as_buffer(count):
            require(count <= memory.size, "a view lies inside its buffer")
            return memoryview(memory[:count])

        return SimpleNamespace(as_buffer=as_buffer)


class OlderCompileOptions(NSObject):
    """Before macOS 15. One instance stands for the class."""

    _safe = _precise = _language = None

    def alloc(self):
        return type(self)(self._machine)

    def init(self):
        return self

    def setLanguageVersion_(self, version):
        self._language = version

    def setFastMathEnabled_(self, enabled):
        require(self._machine.macos < 15, "fastMathEnabled is deprecated")
        self._safe = self._precise = not enabled


class CompileOptions(OlderCompileOptions):
    def setMathMode_(self, mode):
        self._safe = mode == CONSTANTS["MTLMathModeSafe"]

    def setMathFloatingPointFunctions_(self, functions):
        self._precise = functions == CONSTANTS["MTLMathFloatingPointFunctionsPrecise"]


class Library(NSObject):
    """It stands for its one function too."""

    def __init__(self, machine, source):
        super().__init__(machine)
        self._source = source

    def newFunctionWithName_(self, name):
        return self if re.search(rf"\bkernel\s+void\s+{name}\(", self._source) else None


class PipelineState(NSObject):
    def __init__(self, machine, source):
        super().__init__(machine)
        self._kernel = build(source, "metal")
        self._arguments = {int(index) for index in re.findall(r"\[\[buffer\((\d+)\)\]\]", source)}
        stated = re.findall(r"max_total_threads_per_threadgroup\((\d+)\)", source)
        self._max_threads = min([machine.max_threads, *map(int, stated)])

    def maxTotalThreadsPerThreadgroup(self):
        return self._max_threads
