"""Measurements of webtensor: speed beside its peers, memory and accuracy."""
