"""Reading and writing at index arrays."""

__all__: list[str] = []
