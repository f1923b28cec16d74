"""What the namespace says about itself."""

__all__: list[str] = []
