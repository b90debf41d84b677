"""The Keras-shaped front: `Model` and `Sequential`."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any

from minidl import losses, optimizers
from minidl.callbacks import Callback, History
from minidl.formats import exporting, model_file
from minidl.layer import Array, Layer, Shape, Symbol, one_or_list
from minidl.layers import Input, InputLayer
from minidl.layers.graph import Graph
from minidl.losses import Loss
from minidl.metrics import Metric
from minidl.optimizers import Optimizer
from minidl.support import seeding, terminal
from minidl.support.arguments import one_of, refuse_unsupported
from minidl.support.files import PathLike
from minidl.training import intake, loops
from minidl.training.batches import Feed, as_batch
from minidl.training.engine import ENGINES, Engine
from minidl.training.gradients import Gradients, gradients_of
from minidl.training.objective import checked_metrics
from minidl.training.progress import Progress
from minidl.training.summary import summary_lines


class Model(Graph):
    """`Model(inputs, outputs)`: the layers between symbols, ready to train, predict and save."""

    def __init__(self, inputs: Any = None, outputs: Any = None, **options: Any) -> None:
        super().__init__(**options)
        self.class_names: list[str] | None = None
        self.preprocessing: dict[str, Any] = {}  # arguments of `read_image`
        self.pixel_range: tuple[float, float] | None = None  # of the images in training
        self.seed: int = seeding.new_seed()
        self.steps_trained = self.epochs_trained = 0  # these two number the draws and the shuffles
        self.last_step: tuple[list[Array], list[Array]] = [], []  # the weights before and after it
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

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_engine": None}  # a copy prepares its own programs

    def current_engine(self) -> Engine:
        """The engine, up to date with `trainable` and the other settings."""
        if self._engine is None or self._engine.name != self.engine:
            self._engine = Engine(self._connected(), self.engine)
        return self._engine.refresh()

    def compile(
        self,
        optimizer: str | Optimizer = "rmsprop",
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

    @property
    def metrics_names(self) -> list[str]:
        """The names of the scores that `evaluate` returns."""
        return ["loss", *(one if isinstance(one, str) else one.name for one in self.metrics)]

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
        validation_batch_size: int | None = None,
        **options: Any,
    ) -> History:
        """Train on arrays or a dataset, from `initial_epoch` up to `epochs`."""
        refuse_unsupported("fit", options)
        self._require_loss()
        if not all(isinstance(n, Integral) and int(n) >= 0 for n in (epochs, initial_epoch)):
            raise ValueError(
                f"epochs and initial_epoch count from 0; got {epochs!r} and {initial_epoch!r}."
            )
        listeners = [callbacks] if isinstance(callbacks, Callback) else list(callbacks or ())
        if not all(isinstance(one, Callback) for one in listeners):
            raise ValueError(f"callbacks must be a list of Callback objects; got {callbacks!r}.")
        seed = self.seed if shuffle else None
        source = intake.source_of(self, x, y, sample_weight, batch_size, seed)
        if batch_size not in (None, own := getattr(source, "batch_size", None) or batch_size):
            raise ValueError(
                f"batch_size={batch_size} cannot apply: the dataset makes batches of {own}. Set "
                "the batch size where the dataset is made."
            )
        intake.check_class_weight(self, class_weight, sample_weight)
        source, held_out = intake.training_and_validation(
            self, source, validation_data, validation_split, validation_batch_size or batch_size
        )
        feed = Feed(source, self.inputs, steps_per_epoch)
        validation = None if held_out is None else Feed(held_out, self.inputs, validation_steps)
        self.history = History()
        listeners.append(self.history)
        for listener in listeners:
            listener.set_model(self)
            listener.set_params({"verbose": verbose, "epochs": epochs, "steps": feed.steps})
        span = range(initial_epoch, epochs)
        loops.train(self, feed, validation, span, class_weight, listeners, verbose)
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
        batch = intake.one_batch(self, x, y, sample_weight)
        intake.check_class_weight(self, class_weight, sample_weight)
        trainer = loops.Trainer(self, class_weight)
        trainer.step(batch)
        return _reported(trainer.scores.logs(), return_dict)

    def test_on_batch(self, x: Any, y: Any, **options: Any) -> Any:
        return self.evaluate(x, y, verbose=0, **options)

    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        sample_weight: Any = None,
        steps: int | None = None,
        callbacks: Sequence[Callback] | None = None,
        return_dict: bool = False,
    ) -> Any:
        """The mean loss, followed by the metrics if there are any."""
        self._require_loss()
        source = intake.source_of(self, x, y, sample_weight, batch_size)
        source = intake.on_scale_of(self, source)
        feed = Feed(intake.renumbered(source, self.class_names), self.inputs, steps)
        for callback in callbacks or ():
            callback.set_model(self)
        with Progress("Evaluated", feed.steps, verbose) as progress:
            logs = loops.evaluate(self, feed, callbacks or (), progress)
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
        source = intake.on_scale_of(self, intake.source_of(self, x, batch_size=batch_size))
        feed = Feed(source, self.inputs, steps)
        with Progress("Predicting", feed.steps, verbose) as progress:
            return one_or_list(loops.predict(self, feed, progress))

    def predict_on_batch(self, x: Any) -> Any:
        """The outputs for one batch, with the least delay."""
        return one_or_list(self._compute(x if len(self.inputs) > 1 else [x], training=False))

    def _compute(self, arrays: list[Array], training: bool) -> list[Array]:
        if not self.built:
            intake.one_batch(self, one_or_list(arrays), None)  # which gives the model its shapes
        inputs = as_batch(self.inputs, one_or_list(arrays)).inputs
        prepared = self.current_engine().prepare([one.shape for one in inputs], training)
        prepared.check(inputs)
        values, _ = prepared.run(inputs)
        return [values[symbol].copy() for symbol in prepared.program.outputs]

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
        batch = intake.labelled(intake.one_batch(self, x, y))
        wanted = [at] if isinstance(at, str | Layer) else at
        return gradients_of(self, batch, wanted, training, losses.get(loss or self.loss))

    def summary(
        self,
        print_fn: Callable[[str], Any] = terminal.say,
        expand_nested: bool = False,
        show_trainable: bool = False,
    ) -> None:
        """Print each layer's output shape and parameter count, and whether it runs compiled."""
        in_numpy = self.current_engine().layers_in_numpy() if self.built else set()
        for line in summary_lines(self, in_numpy, expand_nested, show_trainable):
            print_fn(line)

    def save(self, filepath: PathLike, overwrite: bool = True, **options: Any) -> None:
        """Write a `.keras` or `.h5` file. If anything goes wrong, one already there stays whole."""
        model_file.save(self._connected(), filepath, overwrite=overwrite, **options)

    def save_weights(self, filepath: PathLike, overwrite: bool = True) -> None:
        """Write the weights and the optimizer's state, to a `.weights.h5` file."""
        model_file.save_weights(self._connected(), filepath, overwrite)

    def load_weights(self, filepath: PathLike) -> None:
        """Read the weights of a model built the same way, from an `.h5` or a `.keras` file."""
        model_file.load_weights(self._connected(), filepath)

    def export(self, filepath: PathLike, format: str | None = None) -> None:
        """Write a "tf_saved_model", "tflite" or "onnx" for prediction; by default, by suffix."""
        exporting.export(self._connected(), filepath, format)

    def _require_loss(self) -> None:
        if self.loss is None:
            raise ValueError("Call model.compile(optimizer=..., loss=...) first.")


class Sequential(Model):
    """A chain of layers. Without an `Input` first, it takes its shapes from the first data."""

    def __init__(self, layers: Sequence[Layer | Symbol] | None = None, **options: Any) -> None:
        self._chain: list[Layer] = []
        super().__init__(**options)
        self.declared = False
        self._extend(layers or ())
        if not self._trainable:
            self.trainable = False

    @property
    def layers(self) -> list[Layer]:
        return list(self._chain)

    def add(self, layer: Layer | Symbol) -> None:
        """Put `layer` at the end."""
        self._extend([layer])

    def _extend(self, layers: Sequence[Layer | Symbol]) -> None:
        chain, inputs, outputs = list(self._chain), self.inputs, self.outputs
        for layer in layers:
            if not isinstance(layer, Layer | Symbol):
                raise ValueError(f"Expected a layer such as Dense(10); got {layer!r}.")
            if isinstance(layer, Symbol | InputLayer):
                if chain or inputs:
                    raise ValueError("An Input can only come first in a Sequential model.")
                inputs = outputs = [layer if isinstance(layer, Symbol) else layer.output]
                continue
            if layer in chain:
                raise ValueError(f"{layer!r} is in the model already; to share it, use Model(...).")
            if not chain and not inputs and (shape := _declared_shape(layer)):
                inputs = outputs = [Input(shape, dtype=layer.dtype)]
            if inputs:
                outputs = _symbols("outputs", layer(one_or_list(outputs)))
            chain.append(layer)
        if inputs:
            self.declared = self.declared or not self.built
            self.connect(inputs, outputs)
        self._chain = chain

    def pop(self) -> Layer:
        """Take the last layer off, and return it."""
        if not self._chain:
            raise ValueError(f"{self!r} has no layers.")
        if self.built:
            self.connect(self.inputs, self.calls[-1].inputs)
        self.class_names = None  # they named the outputs of that layer
        return self._chain.pop()

    def build(self, input_shape: Shape) -> None:
        """Create the weights for inputs of shape (batch, ...)."""
        if not self._chain:
            raise ValueError("it has no layers.")
        start = end = Input(input_shape[1:], dtype=self._chain[0].dtype)
        for layer in self._chain:
            end = layer(end)
        self.connect([start], _symbols("outputs", end))


def _declared_shape(layer: Layer) -> Shape | None:
    """The shape of one sample, if a first layer or nested model states it."""
    if isinstance(layer, Graph) and layer.declared:
        return layer.inputs[0].shape[1:]
    return layer.input_shape_hint


def _symbols(name: str, given: Any) -> list[Symbol]:
    listed = given if isinstance(given, list | tuple) else [given]
    flat = [one for part in listed for one in (part if isinstance(part, list) else [part])]
    if not flat or not all(isinstance(one, Symbol) for one in flat):
        raise ValueError(
            f"A model's {name} must come from Input(shape) and from calling layers on it; got "
            f"{given!r:.80}. In place of a subclass with call(), write Model(inputs, outputs)."
        )
    return flat


def _reported(logs: dict[str, float], as_dict: bool) -> Any:
    return logs if as_dict else one_or_list(list(logs.values()))
