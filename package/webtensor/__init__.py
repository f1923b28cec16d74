"""NumPy on the GPU, in a browser tab."""

import sys as _sys

from webtensor import api, fft, linalg, nn, random
from webtensor.api import methods as _methods
from webtensor.api.array import Array
from webtensor.api.calculus import *
from webtensor.api.comparing import *
from webtensor.api.constants import *
from webtensor.api.contractions import *
from webtensor.api.control import *
from webtensor.api.creation import *
from webtensor.api.cumulative import *
from webtensor.api.datatypes import *
from webtensor.api.diagonals import *
from webtensor.api.elementwise import *
from webtensor.api.gathering import *
from webtensor.api.grids import *
from webtensor.api.histograms import *
from webtensor.api.indexing import *
from webtensor.api.inspection import *
from webtensor.api.interop import *
from webtensor.api.joining import *
from webtensor.api.nans import *
from webtensor.api.padding import *
from webtensor.api.products import *
from webtensor.api.quantiles import *
from webtensor.api.reductions import *
from webtensor.api.searching import *
from webtensor.api.sets import *
from webtensor.api.shapes import *
from webtensor.api.sorting import *
from webtensor.api.stacking import *
from webtensor.api.statistics import *
from webtensor.api.tiling import *
from webtensor.api.windows import *
from webtensor.errors import DeviceError, FallbackWarning
from webtensor.runtime.devices import use
from webtensor.runtime.profiling import profile
from webtensor.runtime.status import info, memory

__all__ = ["Array", "DeviceError", "FallbackWarning", "info", "memory", "profile", "use"]
__all__ += ["fft", "linalg", "nn", "random"]
__all__ += api.calculus.__all__
__all__ += api.comparing.__all__
__all__ += api.constants.__all__
__all__ += api.contractions.__all__
__all__ += api.control.__all__
__all__ += api.creation.__all__
__all__ += api.cumulative.__all__
__all__ += api.datatypes.__all__
__all__ += api.diagonals.__all__
__all__ += api.elementwise.__all__
__all__ += api.gathering.__all__
__all__ += api.grids.__all__
__all__ += api.histograms.__all__
__all__ += api.indexing.__all__
__all__ += api.inspection.__all__
__all__ += api.interop.__all__
__all__ += api.joining.__all__
__all__ += api.nans.__all__
__all__ += api.padding.__all__
__all__ += api.products.__all__
__all__ += api.quantiles.__all__
__all__ += api.reductions.__all__
__all__ += api.searching.__all__
__all__ += api.sets.__all__
__all__ += api.shapes.__all__
__all__ += api.sorting.__all__
__all__ += api.stacking.__all__
__all__ += api.statistics.__all__
__all__ += api.tiling.__all__
__all__ += api.windows.__all__

_methods.attach()
api.interop.attach(_sys.modules[__name__])
