"""Differences, integrals, interpolation and convolution."""

__all__: list[str] = []
