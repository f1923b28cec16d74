"""WGSL as CUDA C++ or Metal source. Only the native backends import this.

`text` and `syntax` parse. `module`, `statements` and `expressions` then walk the tree once, giving
each expression its type, folding it if it is constant, and otherwise asking `printer` for its C++.
What differs between CUDA and Metal is in `dialects`, `intrinsics` and the preludes in native/.
"""

from webtensor.translator.entry import Translation, translate
from webtensor.translator.errors import TranslationError

__all__ = ["Translation", "TranslationError", "translate"]
