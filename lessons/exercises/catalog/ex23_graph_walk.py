"""The backward walk: backpropagation through any network.

A network is a graph: a list of steps, each of which applies a layer to some named values and names
the result. The input is called "x", and the last step's result is the output. Here is
y = x + Dense(ReLU(x)), in which every value might have the shape (5, 3):

    Graph([
        Step("a", ReLU(), ["x"]),
        Step("b", Dense(3), ["a"]),
        Step("y", Add(), ["x", "b"]),
    ])

`forward` is written for you. It runs the steps in order, and notes each one with its layer's
backward function on a list, called the tape. Write `backward`, which gets dy and returns dL/dx.

Keep a dictionary of gradients by name, which starts with dy for the output. Go through the tape
from its end. Give each backward function the gradient of its step's output, and it returns the
gradient of the step's input. A layer with several inputs returns a tuple with one for each, as Add
does below. The layers see to their own weights.

A value may be shared, as x is by two steps above. Its gradient is then the sum of what they give
back. A value may also be used by no step. It then gets no gradient, so skip the step that made it.

The two likeliest slips:
- Keeping only the last gradient that reaches a shared value.
- Adding with `+=`. Add gives the very same array to both its inputs, so changing one gradient in
  place changes the other too. Write `a = a + b`, which makes a new array.
"""

from typing import Any, NamedTuple

import numpy as np

from lessons.exercises.checking import Slip, Student, expect, expect_close, forward, noise, same
from minidl.layer import Backward, Layer, Shape


class Step(NamedTuple):
    output: str
    layer: Layer
    inputs: list[str]


class Graph(Layer):
    def __init__(self, steps: list[Step]) -> None:
        super().__init__()
        self.steps = steps

    def build(self, input_shape: Shape) -> None:
        """Have each layer make its weights, for the shapes that will reach it."""
        shapes = {"x": input_shape}
        for step in self.steps:
            shapes[step.output] = step.layer.shape_after([shapes[name] for name in step.inputs])

    def forward(self, x: np.ndarray, training: bool) -> tuple[np.ndarray, Backward]:
        values, tape = {"x": x}, []
        for step in self.steps:
            inputs = tuple(values[name] for name in step.inputs)
            given = inputs[0] if len(inputs) == 1 else inputs
            values[step.output], layer_backward = step.layer.forward(given, training)
            tape.append((step, layer_backward))
        output = self.steps[-1].output

        def backward(dy: np.ndarray) -> np.ndarray:
            # solution
            gradients = {output: dy}
            for step, layer_backward in reversed(tape):
                if step.output not in gradients:
                    continue
                found = layer_backward(gradients[step.output])
                one_each = (found,) if len(step.inputs) == 1 else found
                for name, d in zip(step.inputs, one_each, strict=True):
                    gradients[name] = gradients[name] + d if name in gradients else d
            return gradients["x"]
            # end

        return values[output], backward


class Add(Layer):
    """A layer with two inputs of one shape: y = a + b."""

    def forward(self, x: Any, training: bool) -> tuple[np.ndarray, Backward]:
        a, b = x
        return a + b, lambda dy: (dy, dy)


def chain(layers: list[Layer]) -> Graph:
    """The graph in which each layer reads the output of the one before it."""
    names = ["x"] + [f"after {number}" for number in range(len(layers))]
    return Graph([Step(names[at + 1], layer, [names[at]]) for at, layer in enumerate(layers)])


# ---- for the checker ----

HINTS = [
    "Start with gradients = {output: dy}, and loop with `for step, layer_backward in "
    'reversed(tape)`. At the end, return gradients["x"].',
    "If a step has one input, put what its backward returns into a tuple of one. Then "
    "zip(step.inputs, that tuple) serves for every step.",
    "For each name and gradient d: if the name is in the dictionary already, store the old "
    "gradient + d. Otherwise store d.",
]

OVERWRITE = Slip(
    "overwrite",
    "It is right until a value is shared. A value that is read twice, by two steps or by one, "
    "must get the sum of both gradients.",
)
IN_PLACE = Slip(
    "in place",
    "A gradient was changed in place, and another value had the same array for its gradient. "
    "Write `gradients[name] = gradients[name] + d` rather than `+=`.",
)


class Squash(Layer):
    """y = tanh(a * b * weight), of one input or two."""

    def build(self, input_shape: Any) -> None:
        self.weight = self.add_weight("weight", (3,))

    def forward(self, x: Any, training: bool) -> tuple[np.ndarray, Backward]:
        a, b = x if isinstance(x, tuple) else (x, 1)
        y = np.tanh(a * b * self.weight.value)

        def backward(dy: np.ndarray) -> Any:
            expect(np.shape(dy) == y.shape, f"A layer was given {dy!r:.60} for its dy.")
            d = dy * (1 - y**2)
            self.weight.grad += (d * a * b).sum(axis=0)
            d = d * self.weight.value
            return (d * b, d * a) if isinstance(x, tuple) else d

        return y, backward


class Cut(Layer):
    """Lets x through, and no gradient back."""

    def forward(self, x: np.ndarray, training: bool) -> tuple[np.ndarray, Backward]:
        return x, np.zeros_like


def gradients_in(kind: type[Graph], text: str) -> list[np.ndarray]:
    """dx and the weights' gradients, for a graph written like "a = f(x); y = add(a, x)"."""
    layers, steps = {"add": Add(), "cut": Cut(), "f": Squash(), "g": Squash(), "h": Squash()}, []
    for line in text.split("; "):
        output, layer, *inputs = line.translate(str.maketrans("=(,)", "    ")).split()
        steps.append(Step(output, layers[layer], inputs))
    graph, dy = kind(steps), noise(2, 5, 3)[0]
    try:
        dx = forward(graph, noise(5, 3))[1](dy)
    except KeyError as error:
        advice = "Go through the tape from its end, and skip a step whose output has none."
        expect(False, f"In the graph {text}, there is no gradient for {error}. {advice}")
    IN_PLACE.report_if(not same(dy, noise(2, 5, 3)[0]))
    return [dx, *(weight.grad for weight in graph.weights)]


def check(student: Student) -> None:
    def compare(text: str) -> None:
        got, wanted = gradients_in(student.Graph, text), gradients_in(Graph, text)
        expect_close(f"In the graph {text}, dx", got[0], wanted[0])
        once = all(map(same, got, wanted))
        expect(once, f"In the graph {text}, a weight's gradient is wrong. Call each backward once.")

    compare("a = f(x); b = g(a); y = f(b)")
    fork = "a = f(x); b = g(x); y = h(a, b)"
    dx = gradients_in(student.Graph, fork)[0]
    for one_path in ("a = f(x); b = g(c)", "a = f(c); b = g(x)"):
        OVERWRITE.report_if(
            same(dx, gradients_in(Graph, f"c = cut(x); {one_path}; y = h(a, b)")[0])
        )
    compare(fork)
    compare("a = f(x); y = g(a, a)")
    compare("a = f(x); b = g(x); c = h(a); d = add(a, b); y = add(c, d)")
    compare("a = f(x); b = g(a); c = h(x); y = add(a, c)")
