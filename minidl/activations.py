"""Keras's activations as functions, of arrays or of symbols. `activation=` takes them too.

The mathematics is in ops/activations.py and ops/other_activations.py.
"""

from collections.abc import Callable
from typing import Any

from minidl import layers, ops
from minidl.layer import Layer, Symbol
from minidl.layers.activations import FUNCTIONS, activation_name


def _apply(kind: Callable[..., Layer], x: Any, *arguments: Any, **options: Any) -> Any:
    # A name of its own keeps a call on arrays from using up activation_1, activation_2...
    return kind(*arguments, name=None if isinstance(x, Symbol) else "function", **options)(x)


def _named(name: str) -> Callable[..., Any]:
    def function(x: Any) -> Any:
        return _apply(layers.Activation, x, name)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = FUNCTIONS[name].__doc__
    return function


def relu(
    x: Any, negative_slope: float = 0.0, max_value: float | None = None, threshold: float = 0.0
) -> Any:
    """y = min(x, max_value) where x > 0, and negative_slope · x elsewhere."""
    return _apply(layers.ReLU, x, max_value, negative_slope, threshold=threshold)


def leaky_relu(x: Any, negative_slope: float = 0.2) -> Any:
    """y = x where x > 0, and negative_slope · x elsewhere."""
    return _apply(layers.LeakyReLU, x, negative_slope)


def elu(x: Any, alpha: float = 1.0) -> Any:
    """y = x where x > 0, and alpha · (eˣ − 1) elsewhere."""
    return _apply(layers.ELU, x, alpha)


def softmax(x: Any, axis: int = -1) -> Any:
    """yᵢ = exp(xᵢ) / Σⱼ exp(xⱼ), along `axis`."""
    return _apply(layers.Softmax, x, axis)


def gelu(x: Any, approximate: bool = False) -> Any:
    """y = x · Φ(x), where Φ(x) is the chance that a standard normal number is below x."""
    return ops.gelu(x) if approximate else _apply(layers.Activation, x, "gelu")


exponential = _named("exponential")
hard_sigmoid = _named("hard_sigmoid")
hard_silu = hard_swish = _named("hard_silu")
linear = _named("linear")
log_softmax = _named("log_softmax")
mish = _named("mish")
relu6 = _named("relu6")
selu = _named("selu")
sigmoid = _named("sigmoid")
silu = swish = _named("silu")
softplus = _named("softplus")
softsign = _named("softsign")
tanh = _named("tanh")


def get(identifier: Any) -> Callable[..., Any]:
    """The function that a name stands for. None stands for `linear`, and a function for itself."""
    return identifier if callable(identifier) else globals()[activation_name(identifier)]


def serialize(activation: Any) -> str:
    """The name that `get` takes, as for a layer's `get_config`."""
    return activation_name(activation)


deserialize = get
