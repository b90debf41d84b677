"""A function as a layer."""

from collections.abc import Callable, Mapping
from typing import Any

from minidl.graph.conventions import keywords
from minidl.layer import Layer


class Lambda(Layer):
    """y = function(x, **arguments), for a function that is written with `minidl.ops`.

    The function has no weights. `output_shape` is kept for Keras, which cannot always find it.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        output_shape: Any = None,
        *,
        arguments: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        if not callable(function):
            raise ValueError(f"Lambda takes a function; got {function!r:.80}.")
        self.function, self.output_shape = function, output_shape
        self.arguments = dict(arguments or {})

    def build(self, input_shape: Any) -> None:
        """There are no weights, but a file will need to know the shape."""

    def call(self, inputs: Any, training: bool = False) -> Any:
        mode = {"training": training} if "training" in keywords(self.function) else {}
        return self.function(inputs, **self.arguments, **mode)
