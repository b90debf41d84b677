"""Getting a model ready to run: lowered, checked, and handed to the kernels unless told not to."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from minidl.fast.probe import kernels_work
from minidl.formats.interface import trained_on_fractions
from minidl.graph.backprop import Program, differentiable
from minidl.graph.programs import Programs, any_batch
from minidl.graph.tracing import lower
from minidl.layer import Array, Layer, Shape, Weight
from minidl.optimizers import stand_ins
from minidl.training.checks import pixels
from minidl.training.checks.resizing import refuse_resized
from minidl.training.checks.strays import refuse_strays
from minidl.training.passes import Pass, Prepared, ending


class Purpose(NamedTuple):
    """What a program is for, which decides what it computes and keeps."""

    training: bool = False
    scored: bool = False  # a loss follows: keep the logits, and compute the weights' penalties
    backward: bool = False
    watch_inputs: bool = False
    watch: tuple[Layer, ...] = ()


# The attributes of a model that change while it trains, and have no bearing on its program.
BOOKKEEPING = frozenset(
    (
        *("class_names", "epochs_trained", "history", "last_step", "loss", "loss_weights"),
        *("losses", "metrics", "needs_input_gradient", "nodes", "optimizer", "pixel_range"),
        *("preprocessing", "programs", "steps_trained", "stop_training", "unseen_data"),
    )
)
PREDICTING, TRAINING, EVALUATING = Purpose(), Purpose(training=True), Purpose(scored=True)
LEARNING = Purpose(training=True, scored=True, backward=True)


class Engine(Programs):
    """Runs one model, in NumPy or on the kernels."""

    _replays: dict[Any, tuple[Prepared, Callable[[Array], Array]]]  # by the kind of input

    def __init__(self, model: Layer, name: str) -> None:
        super().__init__(model)
        self.name = name

    @property
    def compiled(self) -> bool:
        """The kernels are float32; a float64 model always runs in NumPy."""
        wanted = self.name == "fast" and all(one.dtype == "float32" for one in self.layers)
        return wanted and kernels_work()

    def run(self, inputs: Sequence[Array], purpose: Purpose, check: bool = False) -> Pass:
        """One forward pass. With `check`, the inputs are first looked at for the usual mistakes."""
        shapes = tuple([one.shape for one in inputs])
        prepared = self.prepare(shapes, purpose)
        if not len(inputs[0]) or (shapes[1:] and len(set(map(len, inputs))) > 1):
            listed = ", ".join(map(str, shapes))
            raise ValueError(f"Inputs need the same number of samples, at least one; got {listed}.")
        if check:
            self.check(prepared, inputs, predicting=not purpose.training and purpose != EVALUATING)
        return Pass(prepared, [np.asarray(one, prepared.dtype) for one in inputs])

    def predict(self, inputs: Sequence[Array], check: bool) -> tuple[Prepared, list[Array]]:
        """The outputs, in arrays of their own. A replay of the whole model skips all the rest."""
        x = inputs[0]
        key = x.shape, x.dtype, len(inputs)
        if (known := self._replays.get(key)) and not self.changed():
            prepared, replay = known
            if check and x.dtype.kind == "f":
                self.check(prepared, inputs, predicting=True)
            return prepared, [replay(x).copy()]
        done = self.run(inputs, PREDICTING, check)
        if done.prepared.whole_replay and (replay := done.prepared.whole_replay(x)):
            if len(self._replays) >= 64:
                self._replays = {}
            self._replays[key] = done.prepared, replay
        return done.prepared, [y.copy() for y in done.outputs]

    def check(self, prepared: Prepared, inputs: Sequence[Array], predicting: bool = False) -> None:
        """Refuse pixels that are already scaled down, if the model would scale them again."""
        for position, rescaler in prepared.rescalers.items():
            if not trained_on_fractions(self.layer):
                pixels.refuse_scaled_pixels(inputs[position], rescaler, predicting)

    def _take_stock(self) -> None:
        self._replays = {}
        super()._take_stock()

    def prepare(self, shapes: Sequence[Shape], purpose: Purpose) -> Prepared:
        """The program for inputs of `shapes`, with any batch size."""
        sizes = _any_batch(tuple(shapes))
        return self.get((sizes, purpose), lambda: self._prepare(list(sizes), purpose))

    def _prepare(self, shapes: list[Shape], purpose: Purpose) -> Prepared:
        refuse_resized(self.layers)
        plain = program = lower(self.layer, shapes, purpose.training, purpose.scored)
        endings = [
            ending(program, one) if purpose.scored else (None, None) for one in plain.outputs
        ]
        program = replace(program, watched=frozenset(one for _, one in endings if one is not None))
        if purpose.backward:
            watched = [_output_of(layer, program) for layer in purpose.watch]
            program = differentiable(program, [*watched, *program.inputs * purpose.watch_inputs])
        passed = _weights_passed(program)
        frozen = set(passed).intersection(self.layer.non_trainable_variables)
        spare = {weight: np.zeros(weight.shape, weight.dtype) for weight in frozen}
        if purpose.backward and purpose.training:
            refuse_strays(self.layer, plain)
        rescalers, dtype = pixels.input_rescalers(plain), self.layer.dtype
        prepared = Prepared(program, plain.inputs, endings, dtype, rescalers, passed, spare)
        if not self.compiled:
            if self.name == "numpy":  # a model in float64 keeps its stand-in, for its way back
                stand_ins.offer(None, self.layer.weights * purpose.backward)
            return prepared
        from minidl.fast import replay, substitution, updating, whole_step  # Numba is slow to load

        stand_ins.offer(updating.move, self.layer.weights * purpose.backward)
        program = substitution.optimise(program)
        steps = whole_step.WholeSteps(program, *endings[0]) if purpose == LEARNING else None
        return replace(
            prepared,
            program=program,
            dtype=None,  # a compiled program converts its inputs itself
            compile_loss=substitution.compiled_loss,
            whole_steps=steps,
            whole_replay=partial(replay.whole, program),
        )

    def engines(self, shapes: Sequence[Shape]) -> dict[Any, set[bool]]:
        """For each layer, whether the instructions that it makes in training run compiled."""
        program = differentiable(self.layer.lower(list(shapes), training=True))
        compiled: set[Any] = set()
        if self.compiled:
            from minidl.fast import substitution

            compiled = substitution.compiled_layers(program)
        found: dict[Any, set[bool]] = {}
        for one in program.instructions:
            found.setdefault(one.owner, set()).add(one.layer in compiled)
        return found


@lru_cache(maxsize=256)
def _any_batch(shapes: tuple[Shape, ...]) -> tuple[Shape, ...]:
    return tuple(any_batch(shapes))


def _weights_passed(program: Program) -> list[Weight]:
    layers = (one.layer for one in program.instructions if one.output in program.needs_gradient)
    return list(dict.fromkeys(weight for layer in layers for weight in layer.weights))


def _output_of(layer: Layer, program: Program) -> Any:
    made = {*program.inputs, *(one.output for one in program.instructions)}
    if program.made_by.get(layer) not in made:
        raise ValueError(f"The model's outputs do not depend on {layer!r}.")
    return program.made_by[layer]
