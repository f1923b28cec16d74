"""NumPy on the GPU, in a browser tab."""

from webtensor import nn
from webtensor.api import (
    constants as _constants,
    control as _control,
    creation as _creation,
    elementwise as _elementwise,
    indexing as _indexing,
    joining as _joining,
    methods as _methods,
    products as _products,
    reductions as _reductions,
    shapes as _shapes,
)
from webtensor.api.array import Array
from webtensor.api.constants import *
from webtensor.api.control import *
from webtensor.api.creation import *
from webtensor.api.elementwise import *
from webtensor.api.indexing import *
from webtensor.api.joining import *
from webtensor.api.products import *
from webtensor.api.reductions import *
from webtensor.api.shapes import *
from webtensor.errors import DeviceError, FallbackWarning
from webtensor.runtime.devices import use
from webtensor.runtime.profiling import profile
from webtensor.runtime.status import info, memory

__all__ = ["Array", "DeviceError", "FallbackWarning", "info", "memory", "nn", "profile", "use"]
__all__ += _constants.__all__
__all__ += _control.__all__
__all__ += _creation.__all__
__all__ += _elementwise.__all__
__all__ += _indexing.__all__
__all__ += _joining.__all__
__all__ += _products.__all__
__all__ += _reductions.__all__
__all__ += _shapes.__all__

_methods.attach()
