"""Joining and splitting along the usual axes."""

__all__: list[str] = []
