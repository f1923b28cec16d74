"""Attention: its primitive, its formula in other primitives, and its evaluation in NumPy."""

from webtensor.graph.attention.primitive import Attention
from webtensor.graph.attention.terms import Operands, Role, Rules

__all__ = ["Attention", "Operands", "Role", "Rules"]
