"""Runs CUDA and Metal source on the CPU, and stops at what a GPU would not forgive."""

import pytest

from tests.native.emulator.backend import EmulatedBackend
from tests.native.emulator.compiling import EmulationError
from tests.native.emulator.launching import ORDERS, build

#: For `parametrize`, each with its marker.
DIALECTS = [pytest.param(name, marks=getattr(pytest.mark, name)) for name in ("cuda", "metal")]

__all__ = ["DIALECTS", "ORDERS", "EmulatedBackend", "EmulationError", "build"]
