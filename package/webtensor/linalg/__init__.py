"""Linear algebra: the Array API's extension, and NumPy's everyday additions to it.

Products and norms run on the device. Factorisations run at the call, on NumPy's LAPACK.
"""

from numpy.linalg import LinAlgError

from webtensor.api import missing as _missing
from webtensor.api.contractions import tensordot, vecdot
from webtensor.api.products import matmul
from webtensor.api.shapes import matrix_transpose
from webtensor.linalg.decompositions import (
    cholesky,
    det,
    eig,
    eigh,
    eigvals,
    eigvalsh,
    qr,
    slogdet,
    svd,
    svdvals,
)
from webtensor.linalg.norms import matrix_norm, norm, vector_norm
from webtensor.linalg.products import cross, diagonal, matrix_power, multi_dot, outer, trace
from webtensor.linalg.solving import (
    cond,
    inv,
    lstsq,
    matrix_rank,
    pinv,
    solve,
    tensorinv,
    tensorsolve,
)

__all__ = [
    "LinAlgError", "cholesky", "cond", "cross", "det", "diagonal", "eig", "eigh", "eigvals",
    "eigvalsh", "inv", "lstsq", "matmul", "matrix_norm", "matrix_power", "matrix_rank",
    "matrix_transpose", "multi_dot", "norm", "outer", "pinv", "qr", "slogdet", "solve", "svd",
    "svdvals", "tensordot", "tensorinv", "tensorsolve", "trace", "vecdot", "vector_norm",
]  # fmt: skip

_missing.explain_in(__name__)
