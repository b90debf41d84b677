"""`tf.random`."""

import sys
from typing import Any

import numpy as np

from minidl import ops, random
from minidl.support import seeding
from minidl.support.missing import fallback

__all__ = ["normal", "set_seed", "shuffle", "uniform"]

_sequences: dict[Any, random.SeedGenerator] = {}


def set_seed(seed: int) -> None:
    """Fix every later draw, as `utils.set_random_seed` does."""
    _sequences.clear()
    seeding.set_random_seed(seed)


def generator_for(seed: int | None) -> np.random.Generator:
    """The generator for one call with `seed`."""
    return (_sequence_for(seed) or random.SeedGenerator()).rng()


def _sequence_for(seed: int | None) -> random.SeedGenerator | None:
    """Where a call with `seed` draws from.

    In a TensorFlow graph each seeded call has a sequence of its own, and equal seeds give equal
    sequences. Scripts rely on it to flip an image and its mask alike, so there is one for each
    place in the script that makes such a call.
    """
    if seed is None:
        return None
    caller = sys._getframe()
    while caller.f_globals.get("__package__") == __package__ and caller.f_back:
        caller = caller.f_back
    return _sequences.setdefault((seed, caller.f_code, caller.f_lasti), random.SeedGenerator(seed))


def normal(
    shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = None, seed: int | None = None
) -> Any:
    return random.normal(shape, mean, stddev, dtype, _sequence_for(seed))


def uniform(
    shape: Any, minval: Any = 0, maxval: Any = None, dtype: Any = "float32", seed: int | None = None
) -> Any:
    if np.dtype(dtype).kind == "f":
        high = 1 if maxval is None else maxval
        return random.uniform(shape, minval, high, dtype, _sequence_for(seed))
    if maxval is None:
        raise ValueError("Random whole numbers need a maxval.")
    return random.randint(shape, minval, maxval, dtype, _sequence_for(seed))


def shuffle(value: Any, seed: int | None = None) -> Any:
    return ops.convert_to_tensor(generator_for(seed).permutation(np.asarray(value)))


__getattr__ = fallback(__name__)
