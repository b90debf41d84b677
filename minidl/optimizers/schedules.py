"""Learning rates that change from step to step. Pass one as an optimizer's `learning_rate`."""

import bisect
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minidl.support.arguments import Configurable
from minidl.support.tensor import Number


class LearningRateSchedule(Configurable):
    """Subclass this and write `__call__(step)`. The first step is number 0."""

    def __call__(self, step: int) -> float:
        raise NotImplementedError

    def __post_init__(self) -> None:
        for name in ("decay_steps", "first_decay_steps"):
            if getattr(self, name, 1) <= 0:
                raise ValueError(f"{name} must be above 0; got {getattr(self, name)}.")


@dataclass
class ExponentialDecay(LearningRateSchedule):
    """rate = initial · decay_rate^(step / decay_steps). A `staircase` rounds that power down."""

    initial_learning_rate: float
    decay_steps: float
    decay_rate: float
    staircase: bool = False
    name: str = "ExponentialDecay"

    def __call__(self, step: int) -> float:
        periods = step // self.decay_steps if self.staircase else step / self.decay_steps
        return self.initial_learning_rate * self.decay_rate**periods


@dataclass
class InverseTimeDecay(ExponentialDecay):
    """rate = initial / (1 + decay_rate · step / decay_steps)."""

    name: str = "InverseTimeDecay"

    def __call__(self, step: int) -> float:
        periods = step // self.decay_steps if self.staircase else step / self.decay_steps
        return self.initial_learning_rate / (1 + self.decay_rate * periods)


@dataclass
class PiecewiseConstantDecay(LearningRateSchedule):
    """values[0] up to and including step boundaries[0], then values[1], and so on."""

    boundaries: Sequence[float]
    values: Sequence[float]
    name: str = "PiecewiseConstant"

    def __post_init__(self) -> None:
        if len(self.values) != len(self.boundaries) + 1:
            raise ValueError("There must be one more value than there are boundaries.")

    def __call__(self, step: int) -> float:
        return self.values[bisect.bisect_left(self.boundaries, step)]


@dataclass
class PolynomialDecay(LearningRateSchedule):
    """rate = end + (initial − end) · (1 − step / decay_steps)^power, and then stays at the end.

    With `cycle`, decay_steps grows instead, to its next multiple that the step has not passed.
    """

    initial_learning_rate: float
    decay_steps: float
    end_learning_rate: float = 0.0001
    power: float = 1.0
    cycle: bool = False
    name: str = "PolynomialDecay"

    def __call__(self, step: int) -> float:
        periods = max(math.ceil(step / self.decay_steps), 1) if self.cycle else 1
        left = max(1 - step / (self.decay_steps * periods), 0)
        end = self.end_learning_rate
        return end + (self.initial_learning_rate - end) * left**self.power


@dataclass
class CosineDecay(LearningRateSchedule):
    """Half a cosine wave, from the initial rate down to `alpha` times it.

    With a `warmup_target`, the rate first rises to that in a straight line, and falls from there.
    """

    initial_learning_rate: float
    decay_steps: float
    alpha: float = 0.0
    name: str = "CosineDecay"
    warmup_target: float | None = None
    warmup_steps: float = 0

    def __call__(self, step: int) -> float:
        start, top = self.initial_learning_rate, self.warmup_target
        if top is None:
            return start * _cosine(step / self.decay_steps, self.alpha)
        if step < self.warmup_steps:
            return start + (top - start) * step / self.warmup_steps
        return top * _cosine((step - self.warmup_steps) / self.decay_steps, self.alpha)


@dataclass
class CosineDecayRestarts(LearningRateSchedule):
    """Cosine decay again and again, each time `t_mul` times as long and `m_mul` times as high."""

    initial_learning_rate: float
    first_decay_steps: float
    t_mul: float = 2.0
    m_mul: float = 1.0
    alpha: float = 0.0
    name: str = "SGDRDecay"

    def __call__(self, step: int) -> float:
        done, t = step / self.first_decay_steps, self.t_mul
        if t == 1:
            restarts, share = divmod(done, 1)
        else:  # the periods are a geometric series
            restarts = math.floor(math.log(1 - done * (1 - t), t) + 1e-9)
            share = (done - (1 - t**restarts) / (1 - t)) / t**restarts
        wave = self.m_mul**restarts * _cosine(share, 0)
        return self.initial_learning_rate * (self.alpha + (1 - self.alpha) * wave)


def _cosine(share: float, floor: float) -> float:
    """From 1 at a share of 0, down to `floor` at 1 and after."""
    return floor + (1 - floor) * (1 + math.cos(math.pi * min(share, 1))) / 2


class _Rate(Number):
    """The rate at the moment of asking. Keras's is a variable, so scripts also `assign` to it."""

    optimizer: Any

    @classmethod
    def of(cls, rate: float, optimizer: Any) -> "_Rate":
        made = cls(rate)
        made.optimizer = optimizer
        return made

    def assign(self, rate: Any) -> None:
        self.optimizer.learning_rate = rate

    def __reduce__(self) -> Any:
        return float, (float(self),)  # a copy of the logs must not take the optimizer along


class LearningRate:
    """An optimizer's `learning_rate`: set to a number or a schedule, and read as a number."""

    def __get__(self, optimizer: Any, kind: type) -> Any:
        if optimizer is None:
            return self
        if optimizer.schedule is None:
            rate = optimizer.fixed_rate
        else:  # `iterations` has already counted a step that is under way
            rate = _checked(optimizer.schedule(optimizer.iterations - optimizer.stepping))
        # Arithmetic with anything but a plain float would turn float32 weights into float64.
        return rate if optimizer.stepping else _Rate.of(rate, optimizer)

    def __set__(self, optimizer: Any, rate: Any) -> None:
        if isinstance(rate, LearningRateSchedule):
            optimizer.schedule = rate
        elif optimizer.schedule is not None:
            raise ValueError(
                "The learning rate follows a schedule, so nothing else can set it. Give the "
                "optimizer a number, if a callback is to change the rate."
            )
        else:
            optimizer.fixed_rate = _checked(rate)


def _checked(rate: Any) -> float:
    number = np.asarray(rate)
    if number.ndim or number.dtype.kind not in "iuf" or not 0 <= number < math.inf:
        raise ValueError(
            f"learning_rate must be a number, 0 or more, or one of optimizers.schedules; got "
            f"{rate!r}."
        )
    return float(number)
