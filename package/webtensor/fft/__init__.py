"""Discrete Fourier transforms of any length, as in `numpy.fft`."""

from webtensor.api import missing as _missing
from webtensor.fft.frequencies import fftfreq, fftshift, ifftshift, rfftfreq
from webtensor.fft.transforms import (
    fft,
    fft2,
    fftn,
    hfft,
    ifft,
    ifft2,
    ifftn,
    ihfft,
    irfft,
    irfft2,
    irfftn,
    rfft,
    rfft2,
    rfftn,
)

__all__ = [
    "fft", "fft2", "fftfreq", "fftn", "fftshift", "hfft", "ifft", "ifft2", "ifftn", "ifftshift",
    "ihfft", "irfft", "irfft2", "irfftn", "rfft", "rfft2", "rfftfreq", "rfftn",
]  # fmt: skip

_missing.explain_in(__name__)
