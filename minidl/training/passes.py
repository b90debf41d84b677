"""One pass through a prepared program: its outputs, and the way back from their gradients."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minidl import ops
from minidl.graph.backprop import Arrays, Program
from minidl.graph.programs import by_output, input_gradients, like_output
from minidl.graph.values import values_of
from minidl.layer import Array, Symbol, Weight
from minidl.layers import Activation, Dense, Softmax
from minidl.support.tagged import Deferred, Output
from minidl.support.trees import refill
from minidl.training.checks import pixels

Ending = tuple[str | None, Symbol | None]  # the last activation, and the symbol for its logits


@dataclass(frozen=True)
class Prepared:
    """A program for one input shape and purpose."""

    program: Program
    sources: tuple[Symbol, ...]  # the values that hold the inputs, once they are converted
    endings: list[Ending]  # one for each output
    dtype: str | None  # what to convert the inputs to
    rescalers: dict[int, pixels.Expecting]
    passed: list[Weight]  # the weights that the backward pass comes by
    frozen: dict[Weight, Array]  # for those that do not learn, where their gradients go instead
    compile_loss: Callable[[Any], Any] | None = None
    whole_steps: Any = None  # finds a training step that is one compiled call
    whole_replay: Any = None  # and a prediction that is

    def packed(self, outputs: Sequence[Any]) -> Any:
        """One thing for each output, as the model returns them: alone, in a list or in a dict."""
        structure = self.program.structure
        return outputs[0] if isinstance(structure, Symbol) else refill(structure, outputs)


class Pass:
    """Runs the program forward, and can then go backward once."""

    def __init__(self, prepared: Prepared, inputs: list[Array]) -> None:
        self.prepared, self.program, self.inputs = prepared, prepared.program, inputs
        self.values, self._walk_back = self.program.run(inputs)
        self._used: list[Array] | None = values_of(prepared.passed)
        self.outputs = list(map(self.values.__getitem__, self.program.outputs))
        self.penalties = list(map(self.values.__getitem__, self.program.penalties))

    def tagged(self) -> list[Output]:
        """The outputs, each with its logits, from which a cross-entropy is more exact."""
        ends = zip(self.outputs, self.prepared.endings, strict=True)
        return [
            Output.of(
                y, activation, None if z is None else self.values[z], self.prepared.compile_loss
            )
            for y, (activation, z) in ends
        ]

    def backward(self, dy: Any, dpenalties: Sequence[Any] | None = None) -> Arrays:
        """Add to the weights' gradients, and return those at the watched values.

        `dy` is the gradient at the outputs. A penalty is part of the loss, so its gradient is 1.
        """
        program, start = self.program, Arrays()
        ends = zip(program.outputs, self.prepared.endings, by_output(program, dy), strict=True)
        for output, (_, logits), d in ends:
            if isinstance(d, Deferred) and d.by_logits is not None and logits is not None:
                output, d = logits, d.by_logits
            if d is not None:
                program.gather(start, output, like_output(d, self.values[output]))
        for at, penalty in enumerate(program.penalties):
            start[penalty] = np.full_like(self.values[penalty], dpenalties[at] if dpenalties else 1)
        return self._walk_back_as_it_was(start)

    def _walk_back_as_it_was(self, start: Arrays) -> Arrays:
        """Use the weights of the forward pass, even after a step. Frozen ones gather nothing."""
        used, self._used = self._used, None
        if used is None:
            raise ValueError(
                "A backward function works once. Add the gradients up and pass their sum, or "
                "call forward again."
            )
        pairs = zip(self.prepared.passed, used, strict=True)
        moved = [(weight, weight.value, old) for weight, old in pairs if weight.value is not old]
        grads = [(weight, weight.grad) for weight in self.prepared.frozen]
        try:
            for weight, _, old in moved:
                weight.value = old
            for weight, spare in self.prepared.frozen.items():
                weight.grad = spare
            return self._walk_back(start)
        finally:
            for weight, value, _ in moved:
                weight.value = value
            for weight, grad in grads:
                weight.grad = grad

    def input_gradients(self, found: Arrays) -> Any:
        """dL/dx from what `backward` found, if the inputs were watched; a tuple for several."""
        dx = input_gradients(self.prepared.sources, self.inputs, found)
        return dx if len(dx) > 1 else dx[0]


def ending(program: Program, output: Symbol) -> Ending:
    """The activation that makes `output` ("linear" for a bare Dense), and any logits."""
    last = next((one for one in program.instructions if one.output is output), None)
    layer: Any = last and last.layer
    if isinstance(layer, Dense) and layer.activation == "linear":
        return "linear", None
    name = layer.activation if type(layer) in (Activation, Softmax) else None
    if (operation := getattr(layer, "operation", None)) is ops.sigmoid or (
        operation is ops.softmax and layer.argument("axis") in (-1, len(output.shape) - 1)
    ):
        name = layer.name
    return name, last.inputs[0] if last and last.inputs and name in ("sigmoid", "softmax") else None
