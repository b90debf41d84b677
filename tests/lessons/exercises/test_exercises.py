"""Every stub fails, every solution passes, and wrong answers are told why."""

import re
from pathlib import Path

import pytest

from lessons.exercises import worker
from lessons.exercises.course import CHAPTER_OF, TRAINING
from lessons.exercises.exercise import catalog, find

EXERCISES = catalog()


def marked(exercise):
    marks = [pytest.mark.slow] * (exercise.name in TRAINING - {"milestone_digits"})
    return pytest.param(exercise, id=exercise.name, marks=marks)


@pytest.mark.parametrize("exercise", [marked(one) for one in EXERCISES])
def test_the_stub_fails_and_the_solution_passes(exercise, judge):
    wanted = "failed" if exercise.name.startswith("bug_") else "todo"
    assert judge(exercise, exercise.stub())["status"] == wanted
    result = judge(exercise, exercise.solution())
    assert result["status"] == "passed", result["message"]


@pytest.mark.parametrize("exercise", EXERCISES, ids=lambda one: one.name)
def test_the_student_sees_nothing_of_the_checker(exercise):
    for text in (exercise.stub(), exercise.solution()):
        assert text.isascii()  # so that no editor or console can garble it
        for secret in ("HINTS", "def check", "# solution", "# bug", "# end", "from lessons"):
            assert secret not in text
    assert worker.load(exercise.path, "exercise").HINTS


def test_an_exercise_says_its_chapter_and_comes_after_those_that_it_imports():
    assert [one.name for one in EXERCISES] == list(CHAPTER_OF)
    for at, exercise in enumerate(EXERCISES):
        assert f"follows chapter {exercise.chapter}." in exercise.stub()
        imported = re.findall(r"^from (ex\d+_\w+) import", exercise.stub(), re.MULTILINE)
        assert set(imported) <= {one.path.stem for one in EXERCISES[:at]}


def test_the_docs_list_every_exercise_in_order():
    page = (Path(__file__).parents[3] / "docs" / "exercises.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (\d+) \| (\d+) \| `(\w+)`", page, re.MULTILINE)
    assert rows == [(str(one.chapter), str(one.number), one.name) for one in EXERCISES]


def test_the_exercises_are_numbered_without_gaps():
    assert sorted(one.number for one in EXERCISES) == list(range(1, len(EXERCISES) + 1))


@pytest.mark.parametrize(
    ("name", "right", "wrong", "words"),
    [
        ("relu", "dy * (x > 0)", "dy", "finite differences give 0"),
        ("relu", "return dy * (x > 0)", "dy[x <= 0] = 0; return dy", "dy: backward changed"),
        ("relu", "return dy * (x > 0)", "dy * (x > 0)", "must return dL/dx"),
        ("relu", "np.maximum(x, 0)", "np.maximum(x, 0) + 1", "The output of forward"),
        ("sigmoid", "(1 - y)", "(y - 1)", "opposite sign"),
        ("dense", "dy.sum(axis=0)", "dy", "sum over the batch"),
        ("dense", "kernel.grad +=", "kernel.grad =", "Use += rather than ="),
        ("dense", "value.T", "value", "ex03_dense.py, line"),
        ("cross_entropy", "one_hot) / len(logits)", "one_hot)", "batch size is 5"),
        ("cross_entropy", "dloss * (np", "(np", "ignores backward's argument"),
        ("finite_differences", "f(x - nudge)) / (2 * step)", "f(x)) / step", "both ways"),
        ("he_initialization", "2 / fan_in", "1 / fan_in", "mean square by 0.5"),
        ("he_initialization", "np.prod(shape[:-1])", "shape[0]", "(3, 3, 50, 90)"),
        ("momentum", "velocity[...] =", "velocity =", "still all zeros"),
        ("adam", "m / (1 - self.beta_1**self.iterations)", "m", "step 1"),
        ("adam", "return w - self", "w -= self", "in place"),
        ("max_pooling", "(winner == number)", "(x[corner] == y)", "tie for a maximum"),
        ("convolution", "width] += dy", "width] = dy", "= where += is needed"),
        ("dropout", " / (1 - self.rate)", "", "it should be 1.25"),
        ("dropout", ">= self.rate", "< self.rate", "it drops 80%"),
        ("dropout", "self.rng()", "np.random", "self.rng()"),
        ("batch_norm", "d = dy * self.gamma.value", "d = dy", "x: its gradient is wrong"),
        ("residual", "dy + branch_backward(dy)", "branch_backward(dy)", "x: its gradient is wrong"),
        ("ball_cnn", "(Conv2D(filters)", "(layers.Conv2D(filters, 3)", "the library's"),
        ("ball_cnn", "Dense(64), ReLU(),", "Dense(64),", "It needs: Rescaling, Conv2D"),
    ],
)
def test_a_typical_wrong_answer_is_explained(name, right, wrong, words, judge):
    exercise = find(EXERCISES, name)
    head, found, tail = exercise.solution().rpartition(right)
    assert found
    result = judge(exercise, head + wrong + tail)
    assert result["status"] == "failed"
    assert words in result["message"]


@pytest.mark.parametrize(
    ("name", "ours", "theirs"),
    [
        ("relu", "(x > 0)", "(x >= 0)"),
        ("max_pooling", "(winner == number)", "(x[corner] == y) / (candidates == y).sum(axis=0)"),
        ("dropout", ">= self.rate", "< 1 - self.rate"),
        ("dense", "self.kernel.value.T", "self.kernel.T"),
        ("dense_forward", "x @ self.kernel.value + self.bias.value", "x @ self.kernel + self.bias"),
        ("training_loop", "rng.permutation(len(x))", "np.argsort(rng.random(len(x)))"),
        (
            "training_loop",
            "optimizer.step(model.weights)",
            "optimizer.step(model.trainable_weights)",
        ),
        ("graph_walk", "gradients[step.output])", "gradients.pop(step.output))"),
        (
            "he_initialization",
            "normal(0, np.sqrt(2 / fan_in), shape)",
            "normal(size=shape) * (2 / fan_in) ** 0.5",
        ),
        ("adam", "np.sqrt(v_hat) + self.epsilon", "np.sqrt(v_hat + self.epsilon**2)"),
    ],
)
def test_another_right_answer_passes(name, ours, theirs, judge):
    exercise = find(EXERCISES, name)
    assert ours in exercise.solution()
    assert judge(exercise, exercise.solution().replace(ours, theirs))["status"] == "passed"
