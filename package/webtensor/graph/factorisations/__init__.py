"""Matrix factorisations and what comes of them, computed by NumPy's LAPACK."""

from webtensor.graph.factorisations.base import Factorisation

__all__ = ["Factorisation"]
