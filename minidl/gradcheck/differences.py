"""Central differences that know when they cannot be trusted.

The number differentiated is L = Σ dy · y, for a random dy. A plain sum would not do: the outputs
of a softmax or a batch norm add up to a constant, so any backward pass that gave zero would pass.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from minidl.gradcheck.subject import Point, Subject
from minidl.layer import Array

TOLERANCE = 1e-5  # relative; central differences in float64 are usually good to 1e-9
STEPS = (1e-5, 1e-6, 1e-7, 1e-8)  # a smaller step is tried when a kink lies within a larger one
MARGIN = 100  # a gap counts against the code only if it is this many times our own doubt
ROUNDING = 20 * np.finfo(float).eps


class Slope(NamedTuple):
    """A derivative as the backward pass gives it, and as measured."""

    analytic: float
    numeric: float
    error: float
    verdict: Literal["right", "wrong", "unclear"]


@dataclass(frozen=True)
class Probe:
    """Measures L's slopes at `point`, for the tensor `name`, whose `gradient` is in question."""

    subject: Subject
    point: Point
    y: Array
    dy: Array
    name: str
    gradient: Array

    def along(self, direction: Array) -> Slope:
        """The slope in one direction, from the largest step that settles the matter."""
        analytic = float(np.vdot(self.gradient, direction))
        level = _length(self.dy * self.y) + _length(self.dy)
        moved = False
        for step in self._steps():
            terms, bend = self.differences(direction, step)
            numeric = float(terms.sum())
            gap = abs(analytic - numeric)
            error = gap / (max(abs(analytic), abs(numeric)) + ROUNDING * level / step / TOLERANCE)
            if error <= TOLERANCE:
                return Slope(analytic, numeric, error, "right")
            if moved and not terms.any():
                break  # the step has been lost in rounding
            moved = bool(terms.any())
            if gap > MARGIN * bend:
                again = self.differences(direction, step / np.e)[0].sum()
                if gap > MARGIN * abs(numeric - again):
                    return Slope(analytic, numeric, error, "wrong")
        return Slope(analytic, numeric, error, "unclear")

    def differences(self, direction: Array, step: float | None = None) -> tuple[Array, float]:
        """Each output's share of the slope, and how far the slopes on either side differ."""
        step = step or self._steps()[0]
        ahead, behind = (
            self.subject.output(self.point | {self.name: self.point[self.name] + h * direction})
            for h in (step, -step)
        )
        bend = _length(self.dy * (ahead - 2 * self.y + behind)) / step
        return self.dy * (ahead - behind) / (2 * step), bend

    def _steps(self) -> list[float]:
        """STEPS, in proportion for a tensor whose entries are large, or very small."""
        given = self.subject.given[self.name]
        size = _length(given) / given.size**0.5
        return [step * (min(max(size, 1), 1000 * size) or 1) for step in STEPS]

    def direction(self, entries: Array | int, amounts: Array | float = 1.0) -> Array:
        """The direction of length 1 that moves only `entries`, counted in the flattened tensor."""
        direction = np.zeros(self.gradient.size)
        direction[entries] = amounts
        return direction.reshape(self.gradient.shape) / _length(direction)

    def sample(self, count: int, rng: np.random.Generator) -> dict[int, Slope]:
        """The slopes of `count` entries, and of one more if a fault hides among the rest."""
        flat = self.gradient.ravel()
        chosen = rng.choice(flat.size, min(count, flat.size), replace=False)
        if flat.size > count:  # behind a ReLU or a pool, most entries picked at random are zero
            live = np.flatnonzero(flat)
            some = rng.choice(live, min(count // 2, live.size), replace=False)
            chosen = np.array(list(dict.fromkeys([*some, *chosen]))[:count])
        slopes = {int(entry): self.along(self.direction(entry)) for entry in chosen}
        if flat.size > count and all(slope.verdict != "wrong" for slope in slopes.values()):
            slopes |= self._hunt(np.arange(flat.size), rng)
        return slopes

    def _hunt(self, entries: Array, rng: np.random.Generator) -> dict[int, Slope]:
        """Move all `entries` at once. If that slope is wrong, halve them until one is left."""
        if len(entries) == 1:
            slope = self.along(self.direction(entries))
            return {int(entries[0]): slope} if slope.verdict == "wrong" else {}
        amounts = rng.standard_normal(len(entries))
        if self.along(self.direction(entries, amounts)).verdict != "wrong":
            return {}
        first, second = np.array_split(entries, 2)
        return self._hunt(first, rng) or self._hunt(second, rng)


def _length(x: Array) -> float:
    return float(np.linalg.norm(np.ravel(x)))
