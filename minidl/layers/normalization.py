"""Layers that shift and scale each channel."""

from typing import Any

import numpy as np

from minidl import initializers
from minidl.initializers import Initializer
from minidl.layer import Array, Backward, Elementwise, Shape, Weight, expect_channels
from minidl.layers.dense import rows


class Rescaling(Elementwise):
    """y = x · scale + offset, with fixed numbers: one, or one for each channel."""

    def __init__(self, scale: Any, offset: Any = 0.0, **options: Any) -> None:
        super().__init__(**options)
        self.scale = np.asarray(scale, float).tolist()
        self.offset = np.asarray(offset, float).tolist()

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        for numbers in (self.scale, self.offset):
            if np.size(numbers) > 1 and np.shape(numbers) != (input_shape[-1],):
                raise ValueError(f"{numbers} is not one number, or one for each channel.")
        return super().compute_output_shape(input_shape)

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        scale = np.asarray(self.scale, x.dtype)
        return x * scale + np.asarray(self.offset, x.dtype), lambda dy: dy * scale


class PerChannel(Elementwise):
    """A layer that keeps numbers for each entry of the last axis."""

    axis: Any
    channels: int

    def build(self, input_shape: Shape) -> None:
        self.channels = expect_channels(input_shape)
        if np.ravel(self.axis).tolist() not in ([-1], [len(input_shape) - 1]):
            raise ValueError(f"only the last axis is supported; got axis={self.axis}.")

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        expect_channels(input_shape, self.channels)
        return input_shape


class Normalization(PerChannel):
    """y = (x − mean) / √variance, with statistics that are given, or measured once by `adapt`."""

    def __init__(
        self, axis: Any = -1, mean: Any = None, variance: Any = None, **options: Any
    ) -> None:
        super().__init__(**options)
        if (mean is None) != (variance is None):
            raise ValueError("Give Normalization both mean and variance, or neither.")
        self.axis = axis
        self.mean = None if mean is None else np.ravel(mean).astype(float).tolist()
        self.variance = None if variance is None else np.ravel(variance).astype(float).tolist()

    def build(self, input_shape: Shape) -> None:
        super().build(input_shape)
        if self.mean is None:
            self.add_weight("mean", (self.channels,), "zeros", trainable=False)
            self.add_weight("variance", (self.channels,), "ones", trainable=False)
            self._own_weights.append(Weight("count", np.zeros((), np.int64), trainable=False))
        elif not {np.size(self.mean), np.size(self.variance or 0)} <= {1, self.channels}:
            raise ValueError("mean and variance need one number, or one for each channel.")

    def adapt(self, data: Any) -> None:
        """Measure the statistics of an array, or of a dataset of batches."""
        if self.mean is not None:
            raise ValueError(f"{self!r} was given its mean and variance, so it cannot adapt.")
        count, mean, squares = 0, 0.0, 0.0
        if isinstance(data, list) or hasattr(data, "shape"):  # in pieces, to spare the memory
            data = [data[start : start + 256] for start in range(0, len(data), 256)]
        for batch in data:
            x = np.asarray(batch[0] if isinstance(batch, tuple) else batch)
            self.shape_after([x.shape])
            x = rows(x)
            gap, share = x.mean(axis=0, dtype=float) - mean, len(x) / (count + len(x))
            squares += x.var(axis=0, dtype=float) * len(x) + gap**2 * count * share
            count, mean = count + len(x), mean + gap * share
        if not count:
            raise ValueError("There are no samples to adapt to.")
        self.set_weights([mean, squares / count, 0])

    def statistics(self, dtype: Any) -> tuple[Array, Array]:
        """The mean, and the deviation kept above zero."""
        mean, variance = self._own_weights[:2] or (self.mean, self.variance)
        return np.asarray(mean, dtype), np.maximum(np.sqrt(np.asarray(variance, dtype)), 1e-7)

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        mean, deviation = self.statistics(x.dtype)
        return (x - mean) / deviation, lambda dy: dy / deviation


class BatchNormalization(PerChannel):
    """y = γ · x̂ + β, where x̂ = (x − mean) / √(variance + ε) for each channel.

    While training, and unless frozen, the statistics are the batch's own, and moving averages of
    them are kept. Otherwise those averages are used.
    """

    def __init__(
        self,
        axis: int = -1,
        momentum: float = 0.99,
        epsilon: float = 1e-3,
        center: bool = True,
        scale: bool = True,
        beta_initializer: str | Initializer = "zeros",
        gamma_initializer: str | Initializer = "ones",
        moving_mean_initializer: str | Initializer = "zeros",
        moving_variance_initializer: str | Initializer = "ones",
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.axis, self.momentum, self.epsilon = axis, float(momentum), float(epsilon)
        self.center, self.scale = center, scale
        self.beta_initializer = initializers.get(beta_initializer)
        self.gamma_initializer = initializers.get(gamma_initializer)
        self.moving_mean_initializer = initializers.get(moving_mean_initializer)
        self.moving_variance_initializer = initializers.get(moving_variance_initializer)

    def build(self, input_shape: Shape) -> None:
        super().build(input_shape)
        shape = (self.channels,)
        if self.scale:
            self.gamma = self.add_weight("gamma", shape, self.gamma_initializer)
        if self.center:
            self.beta = self.add_weight("beta", shape, self.beta_initializer)
        self.moving_mean = self.add_weight(
            "moving_mean", shape, self.moving_mean_initializer, False
        )
        self.moving_variance = self.add_weight(
            "moving_variance", shape, self.moving_variance_initializer, False
        )

    def uses_batch(self, training: bool) -> bool:
        """Whether the statistics come from the batch."""
        return training and self.trainable

    def remember(self, mean: Array, variance: Array) -> None:
        """Move the averages a little toward a batch's statistics."""
        for moving, batch in ((self.moving_mean, mean), (self.moving_variance, variance)):
            moving.value = self.momentum * moving.value + (1 - self.momentum) * batch

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        if from_batch := self.uses_batch(training):
            mean, variance = _mean(x), _mean((x - _mean(x)) ** 2)
            self.remember(mean, variance)
        else:
            mean, variance = self.moving_mean.value, self.moving_variance.value
        gamma = self.gamma.value if self.scale else 1
        beta = self.beta.value if self.center else 0
        deviation = np.sqrt(variance + self.epsilon)
        x_hat = (x - mean) / deviation

        def backward(dy: Array) -> Array:
            if self.scale:
                self.gamma.grad += rows(dy * x_hat).sum(axis=0)
            if self.center:
                self.beta.grad += rows(dy).sum(axis=0)
            if from_batch:  # each x also moved the mean and the variance
                dy = dy - _mean(dy) - x_hat * _mean(dy * x_hat)
            return dy * (gamma / deviation)

        return gamma * x_hat + beta, backward


def _mean(x: Array) -> Array:
    """Each channel's mean. NumPy adds rows one by one, which needs float64 when there are many."""
    return rows(x).mean(axis=0, dtype=np.float64).astype(x.dtype)
