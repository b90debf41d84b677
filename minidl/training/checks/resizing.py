"""Refusing a layer that no longer agrees with its weights, whose sizes kernels take on trust."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from minidl.layer import Layer, Weight
from minidl.support.arguments import is_built_in

# The settings that decide a weight's shape, and what each was when the weights were made.
_AS_BUILT: dict[str, Callable[[Any], Any]] = {
    "units": lambda layer: layer.kernel.shape[-1],
    "filters": lambda layer: layer.output_channels,
    "kernel_size": lambda layer: layer.kernel.shape[:2],
    "depth_multiplier": lambda layer: layer.kernel.shape[-1],
    "output_dim": lambda layer: layer.embeddings.shape[-1],
}


def refuse_resized(layers: Iterable[Layer]) -> None:
    for layer in layers:
        for name, now, then in _sizes(layer) if is_built_in(layer) and layer._own_weights else ():
            if now != then:
                raise ValueError(
                    f"{layer!r} was built with {name} {then}, and now has {now}. A layer keeps "
                    "the sizes of its weights, so make a new layer instead."
                )


def _sizes(layer: Layer) -> Iterator[tuple[str, Any, Any]]:
    """Each size's name, its present value, and the one that it was built with."""
    for made in layer._own_weights:
        if isinstance(held := vars(layer).get(made.name), Weight):
            yield f"a {made.name} of", f"{held.dtype} {held.shape}", f"{made.dtype} {made.shape}"
    for name, as_built in _AS_BUILT.items():
        if name in vars(layer):
            yield name, vars(layer)[name], as_built(layer)
