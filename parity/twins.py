"""One architecture, built in either library and in either precision."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any
from unittest import mock

import numpy as np

from parity import architectures
from parity.architectures import is_keras


@contextmanager
def precision(library: Any, dtype: str) -> Iterator[None]:
    """Within the block, Keras makes its layers, losses and optimizers in `dtype`."""
    if not is_keras(library):
        yield
        return
    before = library.config.floatx(), library.config.dtype_policy()
    library.config.set_floatx(dtype)
    library.config.set_dtype_policy(dtype)
    # TensorFlow's exact GELU rounds its √2 to float32, even in a float64 model.
    gelu = mock.patch("tensorflow.nn.gelu", _gelu) if dtype == "float64" else nullcontext()
    try:
        with gelu:
            yield
    finally:
        library.config.set_floatx(before[0])
        library.config.set_dtype_policy(before[1])


def _gelu(x: Any, approximate: bool = False) -> Any:
    import tensorflow as tf

    inner = np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)
    return x * (1 + (tf.tanh(inner) if approximate else tf.math.erf(x / np.sqrt(2)))) / 2


def in_full(number: float, dtype: str) -> Any:
    """A setting for Keras, which rounds a Python number to float32 even in a float64 model."""
    return np.float64(number) if dtype == "float64" else number


def leaves(layer: Any) -> list[Any]:
    """The layers that compute, in order, with nested models opened."""
    if hasattr(layer, "base"):
        return leaves(layer.base)
    if hasattr(layer, "get_layer"):
        return [leaf for inner in layer.layers for leaf in leaves(inner)]
    return [] if type(layer).__name__ == "InputLayer" else [layer]


@dataclass(frozen=True)
class Architecture:
    """The ball CNN, or the transfer model if it is given `pretrained` weights."""

    classes: int
    size: int
    pretrained: str | None = None

    @property
    def phases(self) -> tuple[int, ...]:
        return (1, 2) if self.pretrained else (1,)

    def phase_name(self, phase: int) -> str:
        return f"transfer model in phase {phase}" if self.pretrained else "ball CNN"

    def make(self, library: Any, randomness: bool) -> tuple[Any, Any]:
        """The model, and its pretrained base if it has one."""
        if not self.pretrained:
            return architectures.ball_cnn(library, self.classes, self.size), None
        return architectures.transfer_model(
            library, self.classes, self.size, self.pretrained, randomness
        )

    def build(self, library: Any, dtype: str = "float32", randomness: bool = False) -> "Twin":
        """Call this, and use what it gives, inside `precision`."""
        model, base = self.make(library, randomness)
        if is_keras(library):
            for layer in leaves(model):
                if isinstance(layer, library.layers.Rescaling):
                    layer.scale = in_full(layer.scale, dtype)
        else:
            model.astype(dtype)
        return Twin(model, base)


@dataclass(frozen=True)
class Twin:
    """A model of either library, with its pretrained base if it has one."""

    model: Any
    base: Any

    def start(self, phase: int, optimizer: Any, **options: Any) -> None:
        """Freeze what `phase` freezes, and compile."""
        if self.base is not None:
            architectures.set_phase(self.base, phase)
        self.model.compile(optimizer=optimizer, loss=architectures.loss_for(self.model), **options)
