"""The update rules, as torch defines them. Each is one fused kernel for a parameter."""

from collections.abc import Callable, Mapping
from math import sqrt
from typing import Any, TypeAlias

from webtensor.api import elementwise
from webtensor.api.array import Array
from webtensor.optim.optimizer import Optimizer
from webtensor.optim.settings import Setting, amount, decay_rates, flag

#: A learning rate, or a function from the number of steps taken to one.
Rate: TypeAlias = float | Callable[[int], float]


class SGD(Optimizer):
    """Gradient descent, with optional momentum."""

    momentum = Setting(amount)
    dampening = Setting(amount)
    nesterov = Setting(flag)

    _optional = ("weight_decay", "momentum", "nesterov")
    _coefficient_count = 4

    def __init__(
        self,
        params: Any,
        lr: Rate = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
    ) -> None:
        super().__init__(
            params,
            ["momentum_buffer"] if momentum else [],
            lr=lr,
            momentum=momentum,
            dampening=dampening,
            weight_decay=weight_decay,
            nesterov=nesterov,
        )

    def _check_together(self, settings: Mapping[str, Any]) -> None:
        if settings["nesterov"] and (not settings["momentum"] or settings["dampening"]):
            raise ValueError("SGD: nesterov needs a momentum, and no dampening")
        if settings["momentum"] and not self._moment_names:
            raise ValueError(
                "SGD: this optimiser was made without momentum, so it has no state for one; "
                "make it with a momentum, which you may then set to 0"
            )

    def _coefficients(self, lr: float, steps: int) -> tuple[float, ...]:
        # The first gradient becomes the velocity whole.
        return lr, self.weight_decay, self.momentum, 1 - self.dampening if steps else 1

    def _update(self, x: Array, g: Array, moments: list[Array], scalars: list[Array]) -> Array:
        lr, decay, momentum, share = scalars
        if "weight_decay" in self._terms:
            g = g + decay * x
        if "momentum" in self._terms:
            (velocity,) = moments
            velocity[...] = momentum * velocity + share * g
            g = g + momentum * velocity if "nesterov" in self._terms else velocity
        return x - lr * g


class Adam(Optimizer):
    """Steps by the running mean of the gradient over the root of its running mean square."""

    betas = Setting(decay_rates)
    eps = Setting(amount)

    _coefficient_count = 7
    #: Weight decay shrinks the parameter itself, and does not pass through the averages.
    _decoupled = False

    def __init__(
        self,
        params: Any,
        lr: Rate = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
    ) -> None:
        moments = ["exp_avg", "exp_avg_sq"]
        super().__init__(params, moments, lr=lr, betas=betas, eps=eps, weight_decay=weight_decay)

    def _coefficients(self, lr: float, steps: int) -> tuple[float, ...]:
        first, second = self.betas
        # Both bias corrections are folded into the step size and eps.
        root = sqrt(1 - second ** (steps + 1))
        size = lr * root / (1 - first ** (steps + 1))
        decay = self.weight_decay * lr if self._decoupled else self.weight_decay
        return size, self.eps * root, decay, first, 1 - first, second, 1 - second

    def _update(self, x: Array, g: Array, moments: list[Array], scalars: list[Array]) -> Array:
        size, eps, decay, keep, share, keep_square, share_square = scalars
        mean, square = moments
        if "weight_decay" in self._terms:
            x, g = (x - decay * x, g) if self._decoupled else (x, g + decay * x)
        mean[...] = keep * mean + share * g
        square[...] = keep_square * square + share_square * g * g
        return x - size * (mean / (elementwise.sqrt(square) + eps))


class AdamW(Adam):
    """`Adam`, with weight decay applied to the parameters directly."""

    _decoupled = True

    def __init__(
        self,
        params: Any,
        lr: Rate = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.01,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay)
