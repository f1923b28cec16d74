"""Weighted averages and covariance."""

__all__: list[str] = []
