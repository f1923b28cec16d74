"""Sums of products over axes."""

__all__: list[str] = []
