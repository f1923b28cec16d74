"""What all optimisers share: the step, its count, and saving and loading."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from webtensor.api import control, states
from webtensor.api.array import Array, wrap
from webtensor.api.creation import asarray, zeros
from webtensor.api.operands import working
from webtensor.api.tracing import Watched, each_call
from webtensor.graph.dtypes import INT64, DType
from webtensor.optim.gradients import Parameters
from webtensor.optim.settings import Setting, amount, outside_traces, rate


class Optimizer(ABC):
    """Updates parameters in place. Its own state is made up front, and updated in place too."""

    lr = Setting(rate)
    weight_decay = Setting(amount)

    #: The optional terms that the settings call for. Only a change here makes `jit` trace again.
    _terms = Watched[frozenset[str]](frozenset())
    #: The settings that add a term unless they are zero.
    _optional: ClassVar[tuple[str, ...]] = ("weight_decay",)
    #: How many numbers `_coefficients` returns.
    _coefficient_count: ClassVar[int]

    def __init__(self, params: Any, moments: Sequence[str], **settings: Any) -> None:
        outside_traces("an optimiser cannot be made")
        self._parameters = Parameters(type(self).__name__, params)
        self._moment_names, self._setting_names, self._steps = tuple(moments), tuple(settings), 0
        self._configure(settings)
        self._moments = [
            [zeros(x.shape, working(x.dtype), device=x.device) for _ in moments]
            for _, x, _ in self._parameters.distinct
        ]
        control.eval(self._moments)

    @property
    def steps(self) -> int:
        """How many steps it has taken."""
        outside_traces("an optimiser's step count cannot be read")
        return self._steps

    def step(self, grads: Any) -> None:
        """Updates every parameter, from what `wt.grad` returned for them."""
        self._record(self._parameters.gradients(grads))
        control.eval([each.array for each in self._parameters.distinct], self._moments)

    def state_dict(self) -> dict[str, Array]:
        """The step count, the settings that are numbers, and copies of the running averages."""
        return states.copies(self._numbers() | self._arrays())

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Checks everything, and then restores it in place. A schedule stays the schedule."""
        states.check_state(state_dict)
        numbers, arrays, state = self._numbers(), self._arrays(), dict(state_dict)
        if "lr" not in numbers or "lr" not in state:
            numbers.pop("lr", None)
            state.pop("lr", None)
        values, _ = states.checked(numbers | arrays, state)
        settings = {name: values[name].tolist() for name in numbers}
        if (steps := settings.pop("step")) < 0:
            raise ValueError(f"load_state_dict: 'step' must be at least 0, not {steps}")
        self._configure(settings)
        self._steps = steps
        for name, array in arrays.items():
            array[...] = values[name]

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={getattr(self, name)!r}" for name in self._setting_names)
        return f"{type(self).__name__}({settings})"

    @abstractmethod
    def _coefficients(self, lr: float, steps: int) -> tuple[float, ...]:
        """The scalars of the update that follows this many others."""

    @abstractmethod
    def _update(self, x: Array, g: Array, moments: list[Array], scalars: list[Array]) -> Array:
        """Updates the moments, and returns the new `x`."""

    def _check_together(self, settings: Mapping[str, Any]) -> None:  # noqa: B027
        """Refuses settings that are wrong only in combination."""

    def _configure(self, changes: Mapping[str, Any]) -> None:
        settings = {name: vars(self).get(name) for name in self._setting_names}
        for name, value in changes.items():
            setting = next(vars(c)[name] for c in type(self).__mro__ if name in vars(c))
            settings[name] = setting.checked(self, value)
        self._check_together(settings)
        vars(self).update(settings)
        self._terms = frozenset(name for name in self._optional if settings[name])

    def _record(self, gradients: list[Array]) -> None:
        """It leaves no reference to an old value, so the updates can run in place."""
        scalars = self._scalars(list(dict.fromkeys(g.dtype for g in gradients)))
        for (_, x, _), g, moments in zip(
            self._parameters.distinct, gradients, self._moments, strict=True
        ):
            x[...] = self._update(x.astype(g.dtype), g, moments, scalars[g.dtype])

    def _scalars(self, dtypes: list[DType]) -> dict[DType, list[Array]]:
        """Counts a step. Its coefficients are computed in float64, and rounded once."""

        def advance() -> tuple[float, ...]:
            lr = self.lr
            if callable(lr):
                lr = lr(self._steps)
                about = f"{type(self).__name__}: the schedule's rate for step {self._steps}"
                lr = amount(about, float(lr) if isinstance(lr, Array) else lr)
            numbers = self._coefficients(lr, self._steps)
            self._steps += 1
            return numbers * len(dtypes)

        each = range(self._coefficient_count)
        nodes = iter(each_call(advance, *(dtype for dtype in dtypes for _ in each)))
        return {dtype: [wrap(next(nodes)) for _ in each] for dtype in dtypes}

    def _numbers(self) -> dict[str, Array]:
        numbers = {"step": asarray(self.steps, INT64, device="cpu")}
        for name in self._setting_names:
            if not callable(value := getattr(self, name)):
                numbers[name] = asarray(value, "float64", device="cpu")
        return numbers

    def _arrays(self) -> dict[str, Array]:
        return {
            f"{kind}.{parameter.name}" if parameter.name else kind: moment
            for parameter, moments in zip(self._parameters.distinct, self._moments, strict=True)
            for kind, moment in zip(self._moment_names, moments, strict=True)
        }
