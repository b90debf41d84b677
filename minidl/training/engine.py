"""Getting a graph ready to run: lowered, checked, and handed to the kernels unless told not to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from minidl.fast.probe import kernels_work
from minidl.graph.backprop import Arrays, Program
from minidl.layer import Array, Layer, Shape
from minidl.layers.graph import Graph, differentiable
from minidl.losses import Loss
from minidl.optimizers import Optimizer
from minidl.training.checks import pixels
from minidl.training.objective import Objective

ENGINES = ("fast", "numpy")
_PLANNED_FROM = ("_trainable", "dtype", "activation", "negative_slope", "calls")


@dataclass(frozen=True)
class Prepared:
    """A program for one input shape and mode, with the objective that scores it, if any."""

    program: Program
    objective: Any
    dtype: str | None  # what to convert inputs to; a compiled program does that itself
    rescalers: dict[int, pixels.Expecting]

    def check(self, inputs: Sequence[Array]) -> None:
        for position, rescaler in self.rescalers.items():
            pixels.refuse_scaled_pixels(inputs[position], rescaler)

    def run(self, inputs: Sequence[Array]) -> tuple[Arrays, Callable[[Arrays], Arrays]]:
        if len({len(one) for one in inputs}) > 1 or not len(inputs[0]):
            shapes = ", ".join(str(one.shape) for one in inputs)
            raise ValueError(f"Inputs need the same number of samples, at least one; got {shapes}.")
        return self.program.run([np.asarray(one, self.dtype) for one in inputs])


class Engine:
    """Prepares one graph's programs, and keeps them until a layer is frozen or changed."""

    def __init__(self, graph: Graph, name: str) -> None:
        self.graph, self.name = graph, name
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._layers, self.weights = self.graph.all_layers(), self.graph.weights
        self.trainable = self.graph.trainable_variables
        self._settings = self._current_settings()
        self._prepared: dict[Any, Prepared] = {}

    def refresh(self) -> "Engine":
        """Notice changes made to the layers since the last call."""
        if self._current_settings() != self._settings:
            self._start_afresh()
        return self

    def _current_settings(self) -> list[Any]:
        """All that can change which steps a program has, and which of them go backward."""
        settings: list[Any] = [weight.trainable for weight in self.weights]
        for attributes in map(vars, self._layers):
            settings += map(attributes.get, _PLANNED_FROM)
        return settings

    @property
    def compiled(self) -> bool:
        """The kernels are float32; a float64 model always runs in NumPy."""
        wanted = self.name == "fast" and all(one.dtype == "float32" for one in self._layers)
        return wanted and kernels_work()

    def prepare(
        self,
        shapes: Sequence[Shape],
        training: bool = False,
        loss: Loss | None = None,
        learning: bool = False,
        watch: tuple[Layer, ...] = (),
    ) -> Prepared:
        """The program for inputs of `shapes`. One that is `learning` can go backward."""
        any_batch = [(None, *shape[1:]) for shape in shapes]
        key = (*any_batch, training, loss, learning, watch)
        if (prepared := self._prepared.get(key)) is None:
            if len(self._prepared) >= 64:  # photos of many sizes must not fill the memory
                self._prepared = {}
            prepared = self._prepared[key] = self._prepare(
                any_batch, training, loss, learning, watch
            )
        return prepared

    def _prepare(
        self,
        shapes: list[Shape],
        training: bool,
        loss: Loss | None,
        learning: bool,
        watch: tuple[Layer, ...],
    ) -> Prepared:
        program = self.graph.lower(shapes, training)
        rescalers = pixels.input_rescalers(program)
        objective = loss and Objective(loss, program)
        if objective:
            program = replace(program, watched=frozenset([objective.source]))
        if learning:
            program = differentiable(program, [program.made_by[layer] for layer in watch])
        if self.compiled:
            from minidl.fast import substitution  # importing Numba takes a while

            program = substitution.optimise(program)
        return Prepared(program, objective, None if self.compiled else self.graph.dtype, rescalers)

    def layers_in_numpy(self) -> set[Layer]:
        """The layers that no kernel stands in for during training."""
        shapes = [(None, *(n or 224 for n in one.shape[1:])) for one in self.graph.inputs]
        program = differentiable(self.graph.lower(shapes, training=True))
        slow = {step.layer for step in program.steps if isinstance(step.layer, Layer)}
        if not self.compiled:
            return slow
        from minidl.fast import substitution

        return slow - substitution.compiled_layers(program)

    def update_rule(self, optimizer: Optimizer) -> Callable[..., Array] | None:
        """The kernel that stands in for the optimizer's `update`, if there is one."""
        if not self.compiled:
            return None
        from minidl.fast import substitution

        return substitution.update_rule(optimizer)
