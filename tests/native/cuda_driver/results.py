"""The driver's return codes, as cuda.h numbers them."""

from enum import IntEnum


class Result(IntEnum):
    SUCCESS = 0
    INVALID_VALUE = 1
    OUT_OF_MEMORY = 2
    NOT_INITIALIZED = 3
    STUB_LIBRARY = 34
    DEVICE_UNAVAILABLE = 46
    NO_DEVICE = 100
    INVALID_DEVICE = 101
    INVALID_IMAGE = 200
    INVALID_CONTEXT = 201
    NO_BINARY_FOR_GPU = 209
    INVALID_HANDLE = 400
    NOT_FOUND = 500
    ILLEGAL_ADDRESS = 700
    LAUNCH_OUT_OF_RESOURCES = 701
    SYSTEM_DRIVER_MISMATCH = 803
    UNKNOWN = 999


class Refusal(Exception):
    """A call fails through no fault of its caller's."""

    def __init__(self, result, reason=""):
        super().__init__(result, reason)
        self.result = result


class Misuse(Refusal):
    """The caller broke a rule of the driver's."""


def require(condition, reason, result=Result.INVALID_VALUE):
    if not condition:
        raise Misuse(result, reason)
