"""Repeating and rotating elements."""

__all__: list[str] = []
