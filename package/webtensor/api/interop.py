"""Exchanging arrays with other libraries."""

import sys
from types import ModuleType

from webtensor.api import dlpack, missing, overrides, sharing
from webtensor.api.array import Array
from webtensor.api.conversions import asanyarray, ascontiguousarray, frombuffer, fromiter
from webtensor.api.dlpack import from_dlpack
from webtensor.api.inspection import API_VERSIONS

__all__ = ["asanyarray", "ascontiguousarray", "from_dlpack", "frombuffer", "fromiter"]


def attach() -> None:
    """Adds the protocols by which other libraries know our arrays."""

    def array_namespace(self: Array, /, *, api_version: str | None = None) -> ModuleType:
        """The module whose functions work on this array."""
        if api_version is not None and api_version not in API_VERSIONS:
            raise ValueError(
                f"version {api_version!r} of the array API is not supported; "
                f"the versions are {', '.join(API_VERSIONS)}"
            )
        return sys.modules["webtensor"]

    members = {
        "__array_function__": overrides.array_function,
        "__array_namespace__": array_namespace,
        "__array_ufunc__": overrides.array_ufunc,
        "__cuda_array_interface__": property(sharing.array_interface),
        "__dlpack__": dlpack.export,
        "__dlpack_device__": dlpack.export_device,
        # Without this, matplotlib takes a matrix's rows as its data sets, and not its columns.
        "to_numpy": Array.numpy,
    }
    for name, member in (members | missing.array_members()).items():
        setattr(Array, name, member)
