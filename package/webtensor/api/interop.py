"""Exchanging arrays with other libraries."""

from types import ModuleType

from webtensor.api import dlpack, missing, overrides
from webtensor.api.array import Array
from webtensor.api.conversions import asanyarray, ascontiguousarray, frombuffer, fromiter
from webtensor.api.dlpack import from_dlpack
from webtensor.api.inspection import API_VERSIONS, NamespaceInfo
from webtensor.version import __version__

__all__ = ["asanyarray", "ascontiguousarray", "from_dlpack", "frombuffer", "fromiter"]


def attach(namespace: ModuleType) -> None:
    """Adds the protocols by which other libraries know the namespace and its arrays."""

    def array_namespace(self: Array, /, *, api_version: str | None = None) -> ModuleType:
        """The module whose functions work on this array."""
        if api_version is not None and api_version not in API_VERSIONS:
            raise ValueError(
                f"version {api_version!r} of the array API is not supported; "
                f"the versions are {', '.join(API_VERSIONS)}"
            )
        return namespace

    members = {
        "__array_function__": overrides.array_function,
        "__array_namespace__": array_namespace,
        "__array_ufunc__": overrides.array_ufunc,
        "__dlpack__": dlpack.export,
        "__dlpack_device__": dlpack.export_device,
        # Without this, matplotlib takes a matrix's rows as its data sets, and not its columns.
        "to_numpy": Array.numpy,
    }
    for name, member in (members | missing.array_members()).items():
        setattr(Array, name, member)
    vars(namespace).update(
        __array_api_version__=API_VERSIONS[-1],
        __array_namespace_info__=NamespaceInfo,
        __version__=__version__,
    )
    for module in (namespace, namespace.fft, namespace.linalg, namespace.random):
        vars(module)["__getattr__"] = missing.module_getattr(module.__name__)
