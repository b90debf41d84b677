"""The Keras-shaped front of a model: `compile`, `fit`, `evaluate` and `predict`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from minidl import optimizers
from minidl.callbacks import Callback, History
from minidl.graph.conventions import is_several_arguments
from minidl.graph.symbols import caller
from minidl.layer import Layer, Symbol
from minidl.losses import Loss
from minidl.optimizers import Optimizer
from minidl.support import terminal
from minidl.support.arguments import ENGINES, one_of, refuse_unsupported
from minidl.support.missing import RetiredModelMethods
from minidl.support.trees import leaves, one_or_list
from minidl.training import intake, loops
from minidl.training.batches import model_inputs
from minidl.training.checks import options as checks
from minidl.training.engine import TRAINING
from minidl.training.feed import Feed
from minidl.training.gradients import Gradients, gradients_of
from minidl.training.objective import Objective, as_losses
from minidl.training.progress import Progress
from minidl.training.scores import Scores, checked_metrics
from minidl.training.storing import Storable
from minidl.training.summary import summary_lines


class Model(Storable, RetiredModelMethods):
    """`Model(inputs, outputs)`: the layers between symbols, ready to train, predict and save.

    Or subclass it, make the layers in `__init__`, and write `call`.
    """

    takes_ends = True

    def __init__(self, inputs: Any = None, outputs: Any = None, **options: Any) -> None:
        super().__init__(**options)
        self.history: History | None = None
        if inputs is not None or (self.takes_ends and not self.is_subclass):
            self.connect(_symbols("inputs", inputs), _symbols("outputs", outputs))
        if not self._trainable:
            self.trainable = False

    def compile(
        self,
        optimizer: str | Optimizer = "rmsprop",
        loss: Any = None,
        metrics: Any = None,
        engine: str = "fast",
        *,
        loss_weights: Any = None,
        **options: Any,
    ) -> None:
        """Choose how to train. `engine="numpy"` turns the compiled kernels off.

        For several outputs, `loss`, `loss_weights` and `metrics` are lists, or dicts by name.
        """
        refuse_unsupported("compile", options)
        checks.refuse_own_steps(self)
        loss = one_or_list(loss) if isinstance(loss, list | tuple) else loss
        chosen = optimizers.get(optimizer), as_losses(loss), checked_metrics(metrics)
        if self.inputs:
            Scores(Objective(self.output_names, chosen[1], loss_weights), chosen[2])  # which checks
        self.engine, self.loss_weights = one_of("engine", engine, *ENGINES), loss_weights
        self.optimizer, self.loss, self.metrics = chosen

    @property
    def metrics_names(self) -> list[str]:
        """The names of the scores that `evaluate` returns."""
        return Scores(loops.objective_of(self), self.metrics).names()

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
        checks.require_compiled(self)
        checks.check_epochs(epochs, initial_epoch)
        listeners = checks.checked_callbacks(callbacks)
        seed = self.own_seed if shuffle else None
        source = intake.source_of(self, x, y, sample_weight, batch_size, seed, steps_per_epoch)
        checks.check_batch_size(source, batch_size)
        checks.check_class_weight(self, class_weight, sample_weight)
        sizes = validation_batch_size or batch_size, validation_steps
        source, held_out = intake.training_and_validation(
            self, source, validation_data, validation_split, *sizes
        )
        feed = Feed(source, self, steps_per_epoch, seed)
        validation = None if held_out is None else Feed(held_out, self, validation_steps)
        self.history = History()
        listeners.append(self.history)
        params = {"verbose": verbose, "epochs": epochs, "steps": feed.steps}
        params["may_validate"] = bool(validation) or checks.may_add_to_logs(listeners)
        self._introduce(listeners, params)
        span = range(initial_epoch, epochs)
        loops.train(self, feed, validation, span, class_weight, listeners, verbose)
        return self.history

    def _introduce(self, callbacks: list[Callback], params: dict[str, Any]) -> None:
        for callback in callbacks:
            callback.set_model(self)
            callback.set_params(params)

    def train_on_batch(
        self,
        x: Any,
        y: Any,
        sample_weight: Any = None,
        class_weight: Mapping[int, float] | None = None,
        return_dict: bool = False,
    ) -> Any:
        """Take one step. Returns the loss before it, and the metrics if there are any."""
        checks.require_compiled(self)
        batch = intake.one_batch(self, x, y, sample_weight)
        checks.check_class_weight(self, class_weight, sample_weight)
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
        checks.require_compiled(self)
        source = intake.source_of(self, x, y, sample_weight, batch_size, steps=steps)
        source = intake.on_scale_of(self, source)
        feed = Feed(intake.renumbered(source, self.class_names), self, steps)
        listeners = checks.checked_callbacks(callbacks)
        self._introduce(listeners, {"verbose": verbose, "epochs": 1, "steps": feed.steps})
        with Progress("Evaluated", feed.steps, verbose) as progress:
            logs = loops.evaluate(self, feed, listeners, progress)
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
        source = intake.source_of(self, x, batch_size=batch_size, steps=steps)
        feed = Feed(intake.on_scale_of(self, source), self, steps)
        with Progress("Predicting", feed.steps, verbose) as progress:
            return loops.predict(self, feed, progress)

    def predict_on_batch(self, x: Any) -> Any:
        """The outputs for one batch, with the least delay."""
        return self.compute((x,), {}, training=False)

    def compute(self, args: Any, kwargs: dict[str, Any], training: bool) -> Any:
        """What `model(x)` does with arrays. Other arguments make `call` run on them directly."""
        others = kwargs or (args[1:] and not is_several_arguments(self, args))
        if others or (self.is_subclass and caller.get()):
            return super().compute(args, kwargs, training)
        inputs, engine = model_inputs(self, one_or_list(args)), self.current_engine()
        if training:
            done = engine.run(inputs, TRAINING, check=True)
            return done.prepared.packed([y.copy() for y in done.outputs])
        prepared, outputs = engine.predict(inputs, check=True)
        return prepared.packed(outputs)

    def gradients(
        self,
        x: Any,
        y: Any,
        at: Sequence[str | Layer] = (),
        training: bool = False,
        loss: str | Loss | None = None,
    ) -> Gradients:
        """The gradients of one batch's loss. It leaves the model as it was.

        `at` names layers at any depth, the input layer included, whose outputs and gradients to
        return too. `loss` defaults to the compiled one. With `training`, applying the gradients
        completes a step: batch normalization's averages move, and the next masks are new.
        """
        if loss is None:
            checks.require_compiled(self)
        batch, wanted = intake.one_batch(self, x, y), [at] if isinstance(at, str | Layer) else at
        objective = Objective(self.output_names, loss) if loss else loops.objective_of(self)
        return gradients_of(self, batch, wanted, training, objective)

    def summary(
        self,
        print_fn: Callable[[str], Any] = terminal.say,
        expand_nested: bool = False,
        show_trainable: bool = False,
        line_length: int | None = None,
    ) -> None:
        """Print each layer's output shape and parameter count, and whether it runs compiled."""
        for line in summary_lines(self, expand_nested, show_trainable, line_length):
            print_fn(line)


def _symbols(name: str, given: Any) -> Any:
    flat = leaves(given)
    if not flat or not all(isinstance(one, Symbol) for one in flat):
        raise ValueError(
            f"A model's {name} must come from Input(shape) and from calling layers on it; got "
            f"{given!r:.80}. A subclass of Model that has no Input defines call(self, x)."
        )
    return given if isinstance(given, dict) else flat


def _reported(logs: dict[str, float], as_dict: bool) -> Any:
    return logs if as_dict else one_or_list(list(logs.values()))
