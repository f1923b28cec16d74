"""Evaluation on NumPy: small nodes one by one, and large ones in fused blocks on all cores."""

from webtensor.backends.cpu.schedule import run

__all__ = ["run"]
