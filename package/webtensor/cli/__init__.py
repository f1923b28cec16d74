"""The `webtensor` command."""

from webtensor.cli.commands import main

__all__ = ["main"]
