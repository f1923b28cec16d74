"""Factorisations, eigenvalues and determinants."""

from typing import Any, NamedTuple

from webtensor.api.arguments import as_nodes
from webtensor.api.array import Array, wrap
from webtensor.graph.dtypes import FLOAT32, promote
from webtensor.graph.elementwise import cast
from webtensor.graph.factorisations.base import Factorisation
from webtensor.graph.factorisations.spectral import Eig, Eigh, Svd
from webtensor.graph.factorisations.square import Det, Slogdet
from webtensor.graph.factorisations.triangular import Cholesky, Qr
from webtensor.graph.interpreters import with_companions
from webtensor.graph.node import apply
from webtensor.runtime.evaluation import evaluate


class EigResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class EighResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class QRResult(NamedTuple):
    Q: Array
    R: Array


class SlogdetResult(NamedTuple):
    sign: Array
    logabsdet: Array


class SVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array


def cholesky(a: Any, /, *, upper: bool = False) -> Array:
    """The lower triangular `L` with `L @ L.conj().T == a`, or with `upper` its adjoint."""
    return factorise(Cholesky(bool(upper)), a)[0]


def qr(a: Any, mode: Any = "reduced") -> Any:
    """Orthonormal `Q` and upper triangular `R`. The modes are "reduced", "complete" and "r"."""
    if mode not in ("reduced", "complete", "r"):
        raise ValueError(f"qr: mode must be 'reduced', 'complete' or 'r', not {mode!r}")
    factors = factorise(Qr(mode), a)
    return factors[0] if mode == "r" else QRResult(*factors)


def svd(
    a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    """Unitary `U` and `Vh`, and the descending singular values `S` that stand between them."""
    factors = factorise(Svd(bool(compute_uv), bool(full_matrices), bool(hermitian)), a)
    return SVDResult(*factors) if compute_uv else factors[0]


def svdvals(x: Any, /) -> Array:
    """The singular values, descending."""
    return factorise(Svd(vectors=False), x)[0]


def eig(a: Any) -> EigResult:
    """Eigenvalues, and eigenvectors as columns. Both are complex, whatever their values."""
    return EigResult(*factorise(Eig(vectors=True), a))


def eigvals(a: Any) -> Array:
    """The eigenvalues, which are complex whatever their values."""
    return factorise(Eig(vectors=False), a)[0]


def eigh(a: Any, UPLO: str = "L") -> EighResult:
    """Ascending eigenvalues and the eigenvectors of a Hermitian matrix, given by one triangle."""
    return EighResult(*factorise(Eigh(True, _triangle(UPLO)), a))


def eigvalsh(a: Any, UPLO: str = "L") -> Array:
    """The ascending eigenvalues of a Hermitian matrix, given by one triangle."""
    return factorise(Eigh(False, _triangle(UPLO)), a)[0]


def det(a: Any) -> Array:
    """The determinant."""
    return factorise(Det(), a)[0]


def slogdet(a: Any) -> SlogdetResult:
    """The determinant's sign, and the logarithm of its magnitude."""
    return SlogdetResult(*factorise(Slogdet(), a))


def factorise(op: Factorisation, *operands: Any) -> list[Array]:
    """Each result, computed now so that a LinAlgError points at its caller.

    Under `jit` there are no values yet, so it waits. LAPACK has nothing narrower than float32.
    """
    nodes = as_nodes(operands)
    dtype = promote(FLOAT32, *(node.dtype for node in nodes))
    nodes = [cast(node, dtype) for node in nodes]
    found = apply(op, *nodes)
    evaluate(with_companions(found))
    return [wrap(part) for part in op.unpack(found, *nodes)]


def _triangle(name: str) -> Any:
    if name.upper() not in ("L", "U"):
        raise ValueError(f"UPLO must be 'L' or 'U', not {name!r}")
    return name.upper()
