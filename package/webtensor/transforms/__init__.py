"""Transforms of functions: derivatives, `vmap` and `jit`."""

from webtensor.transforms.custom import custom_jvp, custom_vjp
from webtensor.transforms.derivatives import (
    checkpoint,
    grad,
    jvp,
    stop_gradient,
    value_and_grad,
    vjp,
)
from webtensor.transforms.jacobians import hessian, jacfwd, jacrev
from webtensor.transforms.jitting import jit
from webtensor.transforms.mapping import vmap

__all__ = [
    "checkpoint", "custom_jvp", "custom_vjp", "grad", "hessian", "jacfwd", "jacrev", "jit", "jvp",
    "stop_gradient", "value_and_grad", "vjp", "vmap",
]  # fmt: skip
