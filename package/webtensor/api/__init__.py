"""Array, and the NumPy-style functions by topic. They check arguments and record nodes."""
