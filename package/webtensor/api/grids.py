"""Coordinate grids."""

__all__: list[str] = []
