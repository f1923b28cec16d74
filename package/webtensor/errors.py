"""The exceptions and warnings that are webtensor's own. The rest are NumPy's."""


class DeviceError(RuntimeError):
    """A device is absent, has failed, or cannot do what was asked of it."""


class FallbackWarning(UserWarning):
    """Work that was meant for a GPU ran on NumPy."""


class KernelError(ValueError):
    """The WGSL of a user's kernel does not compile."""
