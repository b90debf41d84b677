"""The public step: `forward` on a whole model, which runs its prepared program."""

from collections.abc import Callable
from typing import Any

from minidl.layer import Array
from minidl.layers.graph import Graph
from minidl.support import seeding
from minidl.training import input_gradient
from minidl.training.batches import model_inputs
from minidl.training.checks import pixels
from minidl.training.engine import BOOKKEEPING, Engine, Purpose


class Runnable(Graph):
    """A graph with an engine, and all that a training loop needs to know of a model."""

    bookkeeping = BOOKKEEPING
    _taken_names = Graph._taken_names | BOOKKEEPING | {"engine", "seed"}

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.engine = "fast"
        self.seed: int = seeding.new_seed()
        self.steps_trained = self.epochs_trained = 0  # these two number the draws and the shuffles
        self.losses: list[Array] = []  # the penalties of the latest forward pass
        self.unseen_data = True  # whether the next batch is looked at for the usual mistakes
        self.needs_input_gradient = False
        self.last_step: tuple[list[Array], list[Array]] = [], []  # the weights before and after it
        self.optimizer: Any = None
        self.loss: Any = None
        self.loss_weights: Any = None
        self.metrics: Any = []
        self.stop_training = False
        self.class_names: list[str] | None = None
        self.preprocessing: dict[str, Any] = {}  # arguments of `read_image`
        self.pixel_range: tuple[float, float] | None = None  # of the images in training

    def current_engine(self) -> Engine:
        if not isinstance(self.programs, Engine) or self.programs.name != self.engine:
            self.programs = Engine(self, self.engine)
        return self.programs

    def forward(self, x: Any, training: bool = False) -> tuple[Any, Callable[..., Any]]:
        """The outputs for one batch, and the function that goes backward from their gradient.

        In training, each call draws new dropout masks and moves batch normalization's averages.
        The backward pass also adds the gradients of the penalties, which are in `losses`.
        """
        inputs, engine = model_inputs(self, x), self.current_engine()
        if seeding.within_moment():  # another layer's `forward` holds this model
            return input_gradient.as_inner_layer(engine, inputs, training)
        wants_dx = self.needs_input_gradient
        purpose = Purpose(training, scored=True, backward=True, watch_inputs=wants_dx)
        # Only training counts as a step, but dropout that is forced on needs new masks outside it.
        moment = (self.steps_trained,) if training else (self.steps_trained, next(self._draws))
        start = input_gradient.Repeatable(engine, purpose, moment)
        with seeding.moment(*moment):
            done = engine.run(inputs, purpose, check=self.unseen_data)
        if training and self.unseen_data:
            self.pixel_range, self.unseen_data = pixels.range_of(inputs[0]), False
        self.steps_trained += bool(training)
        self.losses = done.penalties

        def backward(dy: Any, with_dx: bool = True) -> Any:
            found = done.backward(dy)
            if wants_dx:
                return done.input_gradients(found)
            # Most loops have no use for dL/dx, so it is only computed if someone looks at it.
            return start.input_gradient(done, dy) if with_dx else None

        return done.prepared.packed(done.tagged()), backward
