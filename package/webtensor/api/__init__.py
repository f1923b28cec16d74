"""Array, and the NumPy-style functions by topic. They check arguments and record nodes."""

from webtensor.api import interop, methods

# Here, so that Array is whole whichever module a program imports first.
methods.attach()
interop.attach()
