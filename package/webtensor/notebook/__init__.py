"""What a notebook shows: arrays, images, profiles, progress bars, and the `%%wgsl` cell.

Nothing here is imported until it is used, and only a running notebook needs IPython.
"""

from webtensor.notebook.bars import progress
from webtensor.notebook.images import show

__all__ = ["progress", "show"]
