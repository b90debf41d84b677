"""Where randomness comes from, so that one seed gives one result.

Layers, models and datasets each take a seed of their own when they are made. Later draws derive
from that seed and the training step, never from a generator that moves on. That is why a resumed
run repeats an unbroken one, and why a gradient check sees the same dropout mask on every pass.
"""

from __future__ import annotations  # so that importing this does not import numpy.random

import math
import random
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

_seeds = random.Random()
_moment: ContextVar[tuple[tuple[int, ...], Counter[object]] | None] = ContextVar(
    "moment", default=None
)


def set_random_seed(seed: int) -> None:
    """Fix the seeds of everything made from now on, and Python's and NumPy's global generators."""
    _seeds.seed(int(seed))
    random.seed(int(seed))
    np.random.seed(seed)  # noqa: NPY002 - scripts written for Keras draw from the global generator


def new_seed(seed: int | None = None) -> int:
    """Return `seed`, or the next one of the sequence that `set_random_seed` fixes."""
    return _seeds.randrange(1, 10**9) if seed is None else int(seed)


@contextmanager
def moment(*key: int) -> Iterator[None]:
    """Make every draw in the block a function of `key`, such as the number of a training step."""
    token = _moment.set((key, Counter()))
    try:
        yield
    finally:
        _moment.reset(token)


def generator(owner: object, seed: int, outside: Iterator[int]) -> np.random.Generator:
    """A generator for (seed, moment, how often `owner` has asked in this moment).

    Outside any moment the count comes from `outside`, so that repeated calls differ.
    """
    if (current := _moment.get()) is None:
        return np.random.default_rng([seed, 0, next(outside)])
    key, uses = current
    uses[owner] += 1
    return np.random.default_rng([seed, len(key) + 1, *key, uses[owner]])


def within_moment() -> bool:
    """Whether a step, or a check, is already under way."""
    return _moment.get() is not None


def coin_flips(rng: np.random.Generator, shape: tuple[int, ...], chance: float) -> np.ndarray:
    """Booleans, each true with that chance."""
    # Sixteen random bits for each entry are plenty, and several times cheaper than a float.
    count = math.prod(shape)
    noise = rng.bit_generator.random_raw(count // 4 + 1).view(np.uint16)
    return noise[:count].reshape(shape) >= round((1 - chance) * 2**16)
