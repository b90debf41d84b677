"""Every stub fails, every solution passes, and wrong answers are told why."""

import sys

import pytest

from lessons.exercises import worker
from lessons.exercises.exercise import catalog, find

EXERCISES = catalog()


@pytest.fixture
def judge(tmp_path, monkeypatch):
    """Checks `text` as an answer to an exercise, in this process, beside the other solutions."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def verdict(exercise, text):
        for one in EXERCISES:
            source = text if one == exercise else one.solution()
            (tmp_path / one.path.name).write_text(source, encoding="utf-8")
        return worker.verdict(exercise.path, tmp_path / exercise.path.name)

    yield verdict
    for one in EXERCISES:
        sys.modules.pop(one.path.stem, None)


@pytest.mark.parametrize("exercise", EXERCISES, ids=lambda one: one.name)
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
