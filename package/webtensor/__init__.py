"""NumPy on the GPU, in a browser tab."""

import typing as _typing

from webtensor.version import __version__ as __version__

# Editors and type checkers read these imports. A program gets the same names from `_namespace`.
if _typing.TYPE_CHECKING:
    from webtensor import (
        distributed as distributed,
        fft as fft,
        io as io,
        linalg as linalg,
        llm as llm,
        nn as nn,
        optim as optim,
        random as random,
        tree as tree,
    )  # fmt: skip
    from webtensor.api.array import Array as Array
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
    from webtensor.api.inspection import (
        __array_api_version__ as __array_api_version__,
        __array_namespace_info__ as __array_namespace_info__,
    )
    from webtensor.api.interop import *
    from webtensor.api.joining import *
    from webtensor.api.kernels import *
    from webtensor.api.nans import *
    from webtensor.api.padding import *
    from webtensor.api.products import *
    from webtensor.api.quantiles import *
    from webtensor.api.reductions import *
    from webtensor.api.searching import *
    from webtensor.api.sets import *
    from webtensor.api.shapes import *
    from webtensor.api.sorting import *
    from webtensor.api.splitting import *
    from webtensor.api.stacking import *
    from webtensor.api.statistics import *
    from webtensor.api.tiling import *
    from webtensor.api.windows import *
    from webtensor.errors import DeviceError as DeviceError, FallbackWarning as FallbackWarning
    from webtensor.io import *
    from webtensor.notebook import progress as progress, show as show
    from webtensor.runtime.devices import use as use
    from webtensor.runtime.profiling import profile as profile
    from webtensor.runtime.status import info as info, memory as memory
    from webtensor.transforms import *
else:
    from webtensor import _namespace

    __getattr__, __dir__ = _namespace.attribute, _namespace.listing
    _namespace.start()
