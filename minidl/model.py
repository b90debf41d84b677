"""The Keras-shaped front: `Model`, `Sequential` and `load_model`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minidl import feeding, losses, optimizers, seeding, terminal, training
from minidl.arguments import one_of, refuse_unsupported
from minidl.callbacks import Callback, History
from minidl.engine import ENGINES, Engine
from minidl.feeding import Feed, Samples
from minidl.files import PathLike
from minidl.graph import Graph
from minidl.layer import Array, Layer, Shape, Symbol, one_or_list
from minidl.layers import Input, InputLayer
from minidl.losses import Loss
from minidl.metrics import Metric
from minidl.objective import checked_metrics
from minidl.optimizers import Optimizer
from minidl.progress import Progress
from minidl.summary import summary_lines


@dataclass(frozen=True)
class Gradients:
    """What `Model.gradients` found."""

    loss: float
    weights: list[Array]  # dL/dw, in the order of `trainable_variables`
    outputs: list[Array]  # the output of each layer in `at`
    at: list[Array]  # dL/d(that output)


class Model(Graph):
    """`Model(inputs, outputs)`: the layers between symbols, ready to train, predict and save."""

    def __init__(self, inputs: Any = None, outputs: Any = None, **options: Any) -> None:
        super().__init__(**options)
        self.class_names: list[str] | None = None
        self.preprocessing: dict[str, Any] = {}  # arguments of `read_image`
        self.seed: int = seeding.new_seed()
        self.steps_trained = self.epochs_trained = 0  # these two number the draws and the shuffles
        self.optimizer: Any = None
        self.loss: Any = None
        self.metrics: list[str | Metric] = []
        self.engine = "fast"
        self.stop_training = False
        self.history: History | None = None
        self._engine: Engine | None = None
        if not isinstance(self, Sequential):
            self.connect(_symbols("inputs", inputs), _symbols("outputs", outputs))
        if not self._trainable:
            self.trainable = False

    def connect(self, inputs: Sequence[Symbol], outputs: Sequence[Symbol]) -> None:
        super().connect(inputs, outputs)
        self._engine = None

    def current_engine(self) -> Engine:
        """The engine, up to date with `trainable` and the other settings."""
        if self._engine is None or self._engine.name != self.engine:
            self._engine = Engine(self._connected(), self.engine)
        return self._engine.refresh()

    def compile(
        self,
        optimizer: str | Optimizer = "adam",
        loss: str | Loss | None = None,
        metrics: Any = None,
        engine: str = "fast",
        **options: Any,
    ) -> None:
        """Choose how to train. `engine="numpy"` turns the compiled kernels off."""
        refuse_unsupported("compile", options)
        chosen = optimizers.get(optimizer), loss and losses.get(loss), checked_metrics(metrics)
        self.engine = one_of("engine", engine, *ENGINES)
        self.optimizer, self.loss, self.metrics = chosen

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: int | str = "auto",
        callbacks: Sequence[Callback] | None = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool = True,
        class_weight: Mapping[int, float] | None = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
    ) -> History:
        """Train on arrays or a dataset, from `initial_epoch` up to `epochs`."""
        self._require_loss()
        source = self._source(x, y, sample_weight, batch_size, self.seed if shuffle else None)
        held_out = None
        if validation_data is not None:
            given = (
                validation_data if isinstance(validation_data, tuple | list) else [validation_data]
            )
            held_out = self._source(*[*given, None, None][:3], batch_size)
        elif validation_split:
            if not isinstance(source, Samples):
                raise ValueError("validation_split needs arrays; pass validation_data instead.")
            source, held_out = source.split(validation_split)
        self._check_labels(source)
        _check_class_weight(class_weight, sample_weight, self.output_shape[-1])
        if getattr(source, "class_names", None):
            self._adopt_classes(source)
        source, held_out = self._relabelled(source), self._relabelled(held_out)
        self._check_labels(held_out)

        feed = Feed(source, len(self.inputs), steps_per_epoch)
        validation = (
            None if held_out is None else Feed(held_out, len(self.inputs), validation_steps)
        )
        self.history = History()
        listeners = [*(callbacks or []), self.history]
        for listener in listeners:
            listener.set_model(self)
            listener.set_params({"verbose": verbose, "epochs": epochs, "steps": feed.steps})
        span = range(initial_epoch, epochs)
        training.train(self, feed, validation, span, class_weight, listeners, verbose)
        return self.history

    def train_on_batch(
        self,
        x: Any,
        y: Any,
        sample_weight: Any = None,
        class_weight: Mapping[int, float] | None = None,
        return_dict: bool = False,
    ) -> Any:
        """Take one step. Returns the loss before it, and the metrics if there are any."""
        self._require_loss()
        batch = self._source(x, y, sample_weight, None).whole
        _check_class_weight(class_weight, sample_weight, self.output_shape[-1])
        trainer = training.Trainer(self, class_weight)
        trainer.step(batch)
        return _reported(trainer.scores.logs(), return_dict)

    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        sample_weight: Any = None,
        steps: int | None = None,
        *,
        return_dict: bool = False,
    ) -> Any:
        """The mean loss, followed by the metrics if there are any."""
        self._require_loss()
        source = self._relabelled(self._source(x, y, sample_weight, batch_size))
        feed = Feed(source, len(self.inputs), steps)
        with Progress("Evaluated", feed.steps, verbose) as progress:
            logs = training.evaluate(self, feed, progress=progress)
            progress.finish(logs)
        return _reported(logs, return_dict)

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        steps: int | None = None,
    ) -> Any:
        """The outputs for arrays, or for a dataset in the order that iterating it gives."""
        feed = Feed(self._source(x, None, None, batch_size), len(self.inputs), steps)
        engine = self.current_engine()
        results: list[list[Array]] = []
        with Progress("Predicting", feed.steps, verbose) as progress:
            for inputs, _, _ in feed.batches():
                prepared = engine.prepare([one.shape for one in inputs])
                if not results:
                    prepared.check(inputs)
                values, _ = prepared.run(inputs)
                results.append([values[symbol].copy() for symbol in prepared.program.outputs])
                progress.advance({})
        if not results:
            raise ValueError("There are no samples: the data gave no batch.")
        return one_or_list([np.concatenate(parts) for parts in zip(*results, strict=True)])

    def predict_on_batch(self, x: Any) -> Any:
        return self.predict(x, verbose=0)

    def _compute(self, arrays: list[Array], training: bool) -> Any:
        prepared = self.current_engine().prepare([one.shape for one in arrays], training)
        prepared.check(arrays)
        values, _ = prepared.run(arrays)
        return one_or_list([values[symbol].copy() for symbol in prepared.program.outputs])

    def gradients(
        self,
        x: Any,
        y: Any,
        at: Sequence[str | Layer] = (),
        training: bool = False,
        loss: str | Loss | None = None,
    ) -> Gradients:
        """The gradients of one batch's mean loss, leaving the model as it was.

        `at` names layers at any depth, the input layer included, whose outputs and gradients to
        return too. `loss` defaults to the compiled one.
        """
        if loss is None:
            self._require_loss()
        inputs, labels, _ = self._source(x, y, None, None).whole
        watch = tuple(map(self._find, at))
        shapes = [one.shape for one in inputs]
        chosen = losses.get(loss or self.loss)
        prepared = self.current_engine().prepare(shapes, training, chosen, True, watch)
        kept = [(weight, weight.value, weight.grad) for weight in self.weights]
        try:
            for weight in self.weights:
                weight.grad = np.zeros(weight.shape, weight.value.dtype)
            with seeding.moment(self.steps_trained):
                values, backward = prepared.run(inputs)
            mean, start = prepared.objective(values, labels, None)
            found = backward(start)
            symbols = [prepared.program.made_by[layer] for layer in watch]
            if prepared.objective.output in symbols:  # training skips this one, by using logits
                outputs = values[prepared.objective.output]
                each, back = chosen.forward(chosen.targets(labels, outputs), outputs)
                found.setdefault(prepared.objective.output, back(np.full_like(each, 1 / len(each))))
            return Gradients(
                mean,
                [weight.grad for weight in self.trainable_variables],
                [values[symbol].copy() for symbol in symbols],
                [np.array(found[symbol]) for symbol in symbols],
            )
        finally:
            for weight, value, grad in kept:
                weight.value, weight.grad = value, grad

    def _find(self, wanted: str | Layer) -> Layer:
        starts = [symbol.node.layer for symbol in self.inputs if symbol.node]
        for layer in (*starts, *self.layers, *self.all_layers()):
            if wanted in (layer, layer.name):
                return layer
        raise ValueError(f"{self!r} has no layer {wanted!r}.")

    def summary(
        self,
        print_fn: Callable[[str], Any] = terminal.say,
        expand_nested: bool = False,
        show_trainable: bool = False,
    ) -> None:
        """Print each layer's output shape and parameter count, and whether it runs compiled."""
        in_numpy = self.current_engine().layers_in_numpy()
        for line in summary_lines(self, in_numpy, expand_nested, show_trainable):
            print_fn(line)

    def save(self, filepath: PathLike) -> None:
        """Write a `.keras` archive. If anything goes wrong, a file already there is left whole."""
        from minidl import saving

        saving.save(self._connected(), filepath)

    def export(self, filepath: PathLike, format: str = "tf_saved_model") -> None:
        """Write a SavedModel, a TFLite file or an ONNX file for prediction, through Keras."""
        from minidl import saving

        saving.export(self._connected(), filepath, format)

    def _require_loss(self) -> None:
        if self.loss is None:
            raise ValueError("Call model.compile(optimizer=..., loss=...) first.")

    def _source(
        self, x: Any, y: Any, weights: Any, batch_size: int | None, seed: int | None = None
    ) -> Any:
        """The data, ready to be fed. A model that has no shapes yet takes them from it."""
        count = len(self.inputs) or 1
        source = feeding.source_of(
            x, y, weights, count, 32 if batch_size is None else batch_size, seed
        )
        if not self.built:
            if iter(x) is x:
                raise ValueError("To use a generator, start the model with Input(shape).")
            for batch in Feed(source, count, 1).batches():
                self.shape_after([(None, *batch.inputs[0].shape[1:])])
        return source

    def _check_labels(self, source: Any) -> None:
        """Find a wrong pairing or label now, rather than part of the way through an epoch."""
        if isinstance(source, Samples) and source.whole.labels is not None:
            shapes = [one.shape for one in source.whole.inputs]
            output = self.current_engine().prepare(shapes, loss=self.loss).objective.output
            for start in range(0, source.count, 4096):
                labels = source.whole.labels[start : start + 4096]
                blank = np.zeros((len(labels), *output.shape[1:]), self.dtype)
                self.loss.targets(labels, blank)

    def _adopt_classes(self, dataset: Any) -> None:
        """Take a training set's class names, unless the model knows those classes already."""
        names, units = list(dataset.class_names), self.output_shape[-1]
        if isinstance(self.loss, losses.Crossentropy) and len(names) > max(units, 2):
            raise ValueError(
                f"The data has {len(names)} classes ({', '.join(names)}), but the model has "
                f'{units} output(s). End it in Dense({len(names)}, activation="softmax").'
            )
        if not set(names) <= set(self.class_names or ()):
            self.class_names = names
        self.preprocessing = dict(getattr(dataset, "preprocessing", {}))

    def _relabelled(self, source: Any) -> Any:
        """A dataset with its classes numbered as the model's are."""
        names = getattr(source, "class_names", None)
        if names and self.class_names and list(names) != list(self.class_names):
            return source.with_class_names(self.class_names)
        return source


class Sequential(Model):
    """A chain of layers. Without an `Input` first, it takes its shapes from the first data."""

    def __init__(self, layers: Sequence[Layer | Symbol] | None = None, **options: Any) -> None:
        self._chain: list[Layer] = []
        self._declared = False
        super().__init__(**options)
        for layer in layers or ():
            self.add(layer)
        if not self._trainable:
            self.trainable = False

    @property
    def layers(self) -> list[Layer]:
        return list(self._chain)

    def add(self, layer: Layer | Symbol) -> None:
        """Put `layer` at the end."""
        if isinstance(layer, Symbol | InputLayer):
            if self._chain or self.built:
                raise ValueError("An Input can only come first in a Sequential model.")
            return self._start(layer if isinstance(layer, Symbol) else layer.output)
        if not isinstance(layer, Layer):
            raise ValueError(f"Expected a layer such as Dense(10); got {layer!r}.")
        if layer in self._chain:
            raise ValueError(f"{layer!r} is in the model already; to share it, use Model(...).")
        if not self._chain and not self.built:
            if layer.input_shape_hint:
                self._start(Input(layer.input_shape_hint, dtype=layer.dtype))
            elif isinstance(layer, Graph) and layer.built and not layer.augments:
                shape = layer.inputs[0].shape
                if None not in shape[1:]:
                    self._start(Input(shape[1:], dtype=layer.dtype))
        if self.built:
            self.connect(self.inputs, _symbols("outputs", layer(self.output)))
        self._chain.append(layer)

    def _start(self, symbol: Symbol) -> None:
        self._declared = True
        self.connect([symbol], [symbol])

    def build(self, input_shape: Shape) -> None:
        """Create the weights for inputs of shape (batch, ...)."""
        if not self._chain:
            raise ValueError("it has no layers.")
        if not self.built:
            start = end = Input(input_shape[1:], dtype=self._chain[0].dtype)
            for layer in self._chain:
                end = layer(end)
            self.connect([start], _symbols("outputs", end))

    def check_input(self, shapes: list[Shape]) -> None:
        if self._declared:  # otherwise any shape will do that the layers themselves accept
            super().check_input(shapes)


def load_model(
    filepath: PathLike, custom_objects: Mapping[str, type] | None = None, compile: bool = True
) -> Model:
    """Open a `.keras` archive. Classes of your own come in through `custom_objects`."""
    from minidl import saving

    return saving.load(filepath, Model, Sequential, custom_objects or {}, compile)


def _symbols(name: str, given: Any) -> list[Symbol]:
    listed = given if isinstance(given, list | tuple) else [given]
    flat = [one for part in listed for one in (part if isinstance(part, list) else [part])]
    if not flat or not all(isinstance(one, Symbol) for one in flat):
        raise ValueError(
            f"A model's {name} must come from Input(shape) and from calling layers on it; got "
            f"{given!r:.80}."
        )
    return flat


def _check_class_weight(
    weights: Mapping[Any, float] | None, sample_weight: Any, units: int
) -> None:
    if weights and sample_weight is not None:
        raise ValueError("Pass class_weight or sample_weight, not both.")
    for label, weight in (weights or {}).items():
        if label not in range(max(units, 2)) or not 0 <= weight < np.inf:
            raise ValueError(
                f"class_weight maps class numbers 0 to {max(units, 2) - 1} to weights of 0 or "
                f"more; got {label!r}: {weight!r}."
            )


def _reported(logs: dict[str, float], as_dict: bool) -> Any:
    return logs if as_dict else one_or_list(list(logs.values()))
