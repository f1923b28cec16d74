"""The table of elementwise functions: one row each, under its Array API name.

A row has an expression for each of NumPy's loops over the GPU's types; the functions that these
call are in wgsl/lib. Every float result is `opaque`, so a fused chain rounds where NumPy does.
"""

from webtensor.graph.functions.activations import *  # noqa: F403
from webtensor.graph.functions.arithmetic import *  # noqa: F403
from webtensor.graph.functions.exponential import *  # noqa: F403
from webtensor.graph.functions.logic import *  # noqa: F403
from webtensor.graph.functions.parts import *  # noqa: F403
from webtensor.graph.functions.piecewise import *  # noqa: F403
from webtensor.graph.functions.trigonometry import *  # noqa: F403
