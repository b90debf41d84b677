"""Random arrays, under Keras's names. Inside a layer's `call`, each step draws new ones."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minidl import ops
from minidl.graph.symbols import caller, record_operation, trace
from minidl.ops.operation import Operation, Result, Traced
from minidl.support import seeding
from minidl.support.trees import leaves


class SeedGenerator:
    """A source of draws that differ from step to step, and repeat in a resumed run."""

    def __init__(self, seed: int | None = None, name: str | None = None) -> None:
        self.seed, self._draws = seed, iter(range(2**62))

    def rng(self) -> "np.random.Generator":
        self.seed = seeding.new_seed(self.seed)
        return seeding.generator(self, self.seed, self._draws)


@Operation
def draw(shape: Any, kind: str, rng: Callable[[], "np.random.Generator"]) -> Result:
    """Numbers from the generator's method of that `kind`."""
    return getattr(rng(), kind)([int(size) for size in np.ravel(shape)], dtype="float32"), None


def normal(
    shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = None, seed: Any = None
) -> Any:
    """Entries from N(mean, stddev²)."""
    return ops.cast(mean + stddev * _drawn(shape, "standard_normal", seed), dtype or "float32")


def uniform(
    shape: Any, minval: Any = 0.0, maxval: Any = 1.0, dtype: Any = None, seed: Any = None
) -> Any:
    """Entries from `minval` up to `maxval`."""
    return ops.cast(minval + (maxval - minval) * _drawn(shape, "random", seed), dtype or "float32")


def randint(shape: Any, minval: int, maxval: int, dtype: Any = "int32", seed: Any = None) -> Any:
    """Whole numbers from `minval` to `maxval` − 1."""
    return ops.cast(ops.floor(uniform(shape, 0, maxval - minval, seed=seed)), dtype) + minval


def _drawn(shape: Any, kind: str, seed: Any) -> Any:
    """As in Keras, a number for `seed` gives the same draw every time."""
    source = seed
    if getattr(seed, "seed", seed) is None and (outer := caller.get()):
        source = outer[0]  # the calling layer, whose seed is saved with the model
    elif not isinstance(seed, SeedGenerator):
        fixed = seeding.new_seed(seed)
        return draw(shape, kind, lambda: np.random.default_rng(fixed))
    if not (trace.get() or leaves(shape, Traced)):
        return draw(shape, kind, source.rng)
    with seeding.moment():
        source.rng()  # which settles its seed now, rather than at some later draw
    return record_operation(draw, (shape, kind, source.rng))
