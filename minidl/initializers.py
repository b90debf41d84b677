"""Starting values for weights."""

from __future__ import annotations  # so that importing this does not import numpy.random

import math
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np

from minidl.support import seeding
from minidl.support.arguments import Configurable, look_up, one_of
from minidl.support.missing import fallback

# Takes the place of every initializer while weights are about to be read from a file.
stand_in: ContextVar[Callable[..., np.ndarray] | None] = ContextVar("stand_in", default=None)

__getattr__ = fallback(__name__)


class Initializer(Configurable):
    """Call one with a shape to get an array."""

    def __call__(self, shape: tuple[int, ...], dtype: Any = "float32") -> np.ndarray:
        raise NotImplementedError


class Constant(Initializer):
    """Every entry is `value`."""

    def __init__(self, value: float = 0.0) -> None:
        self.value = value

    def __call__(self, shape: tuple[int, ...], dtype: Any = "float32") -> np.ndarray:
        return np.full(shape, self.value, dtype)


class Zeros(Constant):
    """Every entry is 0."""

    def __init__(self) -> None:
        super().__init__(0.0)


class Ones(Constant):
    """Every entry is 1."""

    def __init__(self) -> None:
        super().__init__(1.0)


class RandomNormal(Initializer):
    """Entries from N(mean, stddev²), whatever the layer's size."""

    def __init__(self, mean: float = 0.0, stddev: float = 0.05, seed: int | None = None) -> None:
        self.mean, self.stddev, self.seed = mean, stddev, seed

    def __call__(self, shape: tuple[int, ...], dtype: Any = "float32") -> np.ndarray:
        return _generator(self.seed).normal(self.mean, self.stddev, shape).astype(dtype)


class TruncatedNormal(RandomNormal):
    """As RandomNormal, but an entry more than 2 · stddev from the mean is drawn again."""

    def __call__(self, shape: tuple[int, ...], dtype: Any = "float32") -> np.ndarray:
        unit = _truncated_normal(_generator(self.seed), shape)
        return (self.mean + self.stddev * unit).astype(dtype)


class RandomUniform(Initializer):
    """Entries from U(minval, maxval), whatever the layer's size."""

    def __init__(
        self, minval: float = -0.05, maxval: float = 0.05, seed: int | None = None
    ) -> None:
        self.minval, self.maxval, self.seed = minval, maxval, seed

    def __call__(self, shape: tuple[int, ...], dtype: Any = "float32") -> np.ndarray:
        return _generator(self.seed).uniform(self.minval, self.maxval, shape).astype(dtype)


class VarianceScaling(Initializer):
    """Entries of variance scale / fan, which keeps a signal's size from layer to layer.

    For a kernel (..., inputs, outputs), fan_in is the number of values that feed one output, and
    fan_out the number of outputs that one value feeds.
    """

    def __init__(
        self,
        scale: float = 1.0,
        mode: str = "fan_in",
        distribution: str = "truncated_normal",
        seed: int | None = None,
    ) -> None:
        self.scale, self.seed = scale, seed
        self.mode = one_of("mode", mode, "fan_in", "fan_out", "fan_avg")
        self.distribution = one_of(
            "distribution", distribution, "truncated_normal", "untruncated_normal", "uniform"
        )

    def __call__(self, shape: tuple[int, ...], dtype: Any = "float32") -> np.ndarray:
        *taps, inputs, outputs = shape if len(shape) > 1 else (math.prod(shape),) * 2
        fan = {"fan_in": inputs, "fan_out": outputs, "fan_avg": (inputs + outputs) / 2}[self.mode]
        deviation = math.sqrt(self.scale / max(1, fan * math.prod(taps)))
        rng = _generator(self.seed)
        if self.distribution == "uniform":
            values = np.empty(shape, dtype)  # filled in parts, since each draw is in float64
            for part in np.array_split(values.reshape(-1), values.size // 2**20 + 1):
                part[:] = rng.uniform(-math.sqrt(3), math.sqrt(3), part.size) * deviation
            return values
        if self.distribution == "truncated_normal":
            unit = _truncated_normal(rng, shape)
            deviation /= 0.87962566  # the deviation of a unit normal cut at ±2
        else:
            unit = rng.standard_normal(shape)
        unit *= deviation
        return unit.astype(dtype)


class GlorotUniform(VarianceScaling):
    """Uniform, with variance 2 / (fan_in + fan_out). The default for kernels."""

    def __init__(self, seed: int | None = None) -> None:
        super().__init__(1.0, "fan_avg", "uniform", seed)


class GlorotNormal(VarianceScaling):
    """A truncated normal, with variance 2 / (fan_in + fan_out)."""

    def __init__(self, seed: int | None = None) -> None:
        super().__init__(1.0, "fan_avg", "truncated_normal", seed)


class HeUniform(VarianceScaling):
    """Uniform, with variance 2 / fan_in: the 2 makes up for the half that ReLU drops."""

    def __init__(self, seed: int | None = None) -> None:
        super().__init__(2.0, "fan_in", "uniform", seed)


class HeNormal(VarianceScaling):
    """A truncated normal, with variance 2 / fan_in."""

    def __init__(self, seed: int | None = None) -> None:
        super().__init__(2.0, "fan_in", "truncated_normal", seed)


class LecunUniform(VarianceScaling):
    """Uniform, with variance 1 / fan_in."""

    def __init__(self, seed: int | None = None) -> None:
        super().__init__(1.0, "fan_in", "uniform", seed)


class LecunNormal(VarianceScaling):
    """A truncated normal, with variance 1 / fan_in. It is the one that selu is made for."""

    def __init__(self, seed: int | None = None) -> None:
        super().__init__(1.0, "fan_in", "truncated_normal", seed)


class Orthogonal(Initializer):
    """A random rotation times `gain`, as a matrix with a column for each entry of the last axis."""

    def __init__(self, gain: float = 1.0, seed: int | None = None) -> None:
        self.gain, self.seed = gain, seed

    def __call__(self, shape: tuple[int, ...], dtype: Any = "float32") -> np.ndarray:
        if len(shape) < 2:
            raise ValueError(f"Orthogonal needs a shape of two axes or more; got {shape}.")
        rows, columns = math.prod(shape[:-1]), shape[-1]
        tall = _generator(self.seed).standard_normal((max(rows, columns), min(rows, columns)))
        q, r = np.linalg.qr(tall)
        q *= np.sign(np.diag(r))  # QR's own choice of signs would favour some rotations
        return (self.gain * (q.T if rows < columns else q)).reshape(shape).astype(dtype, "C")


def _truncated_normal(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    flat = rng.standard_normal(math.prod(shape))
    far = np.flatnonzero((flat > 2) | (flat < -2))  # np.abs would make a second large array
    while far.size:
        flat[far] = rng.standard_normal(far.size)
        far = far[np.abs(flat[far]) > 2]
    return flat.reshape(shape)


def _generator(seed: int | None) -> np.random.Generator:
    return np.random.default_rng(seeding.new_seed(seed))


def get(identifier: Any) -> Any:
    """The initializer that a name stands for. A function of (shape, dtype) stands for itself."""
    if callable(identifier):
        return identifier() if isinstance(identifier, type) else identifier
    return look_up(
        identifier,
        Initializer,
        {
            "zeros": Zeros,
            "ones": Ones,
            "random_normal": RandomNormal,
            "random_uniform": RandomUniform,
            "variance_scaling": VarianceScaling,
            "glorot_uniform": GlorotUniform,
            "glorot_normal": GlorotNormal,
            "he_uniform": HeUniform,
            "he_normal": HeNormal,
            "lecun_uniform": LecunUniform,
            "lecun_normal": LecunNormal,
            "truncated_normal": TruncatedNormal,
            "orthogonal": Orthogonal,
            "normal": RandomNormal,
            "uniform": RandomUniform,
        },
    )


# Keras has each class under a name in lower case too.
constant, zeros, ones, orthogonal = Constant, Zeros, Ones, Orthogonal
random_normal, random_uniform, truncated_normal = RandomNormal, RandomUniform, TruncatedNormal
glorot_normal, glorot_uniform, variance_scaling = GlorotNormal, GlorotUniform, VarianceScaling
he_normal, he_uniform, lecun_normal, lecun_uniform = HeNormal, HeUniform, LecunNormal, LecunUniform
