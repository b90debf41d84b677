"""Training steps from the same weights on the same batches, with nothing left to chance."""

import importlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from minidl.layer import Array
from parity import verdict
from parity.architectures import LEARNING_RATES, is_keras
from parity.twins import Architecture, in_full, precision
from parity.verdict import Check, relative_error

STEPS = 10
NUDGES = 3
OPTIMIZERS = ["SGD with momentum", "Adam"]

Batches = list[tuple[Array, Array]]
Key = tuple[str, int, str]  # dtype, phase, optimizer


@dataclass(frozen=True)
class Run:
    """The loss before each step, and how far all the steps moved each weight."""

    losses: Array
    movement: Array


@dataclass
class Side:
    """One library's runs. Keras also gives its starting weights, and its drift from itself."""

    runs: dict[Key, Run] = field(default_factory=dict)
    weights: dict[str, list[Array]] = field(default_factory=dict)
    drift: dict[Key, tuple[Array, float]] = field(default_factory=dict)


def batches_of(images: Array, labels: Array, batch_size: int) -> Batches:
    """`STEPS` batches in a shuffled order, which starts again if there are too few images."""
    order = np.resize(np.random.default_rng(0).permutation(len(images)), (STEPS, batch_size))
    return [(images[rows], labels[rows]) for rows in order]


def make_optimizer(library: Any, name: str, dtype: str, rate: float = 1e-3) -> Any:
    if name == "SGD with momentum":
        return library.optimizers.SGD(10 * rate, momentum=in_full(0.9, dtype))
    betas = {"beta_1": in_full(0.9, dtype), "beta_2": in_full(0.999, dtype)}
    return library.optimizers.Adam(rate, **betas)


def take_steps(
    library_name: str,
    architecture: Architecture,
    batches: Batches,
    weights: dict[str, list[Array]] | None = None,
) -> Side:
    """Every run of one library: from `weights`, by dtype, or else from its own."""
    library, side = importlib.import_module(library_name), Side()
    optimizers = ["Adam"] if architecture.pretrained else OPTIMIZERS
    for dtype in verdict.DTYPES:
        library.utils.set_random_seed(0)
        with precision(library, dtype):
            twin = architecture.build(library, dtype)
            start = side.weights[dtype] = weights[dtype] if weights else twin.model.get_weights()
            for phase in architecture.phases:
                for name in optimizers:
                    twin.start(phase, make_optimizer(library, name, dtype, LEARNING_RATES[phase]))
                    run = side.runs[dtype, phase, name] = _run(twin.model, start, batches, dtype)
                    if is_keras(library):
                        side.drift[dtype, phase, name] = _drift(twin.model, start, batches, run)
    return side


def _run(model: Any, start: list[Array], batches: Batches, dtype: Any) -> Run:
    model.set_weights(start)
    losses = [float(model.train_on_batch(x.astype(dtype), labels)) for x, labels in batches]
    moved = [np.ravel(now - then) for now, then in zip(model.get_weights(), start, strict=True)]
    return Run(np.array(losses), np.concatenate(moved))


def _drift(model: Any, start: list[Array], batches: Batches, first: Run) -> tuple[Array, float]:
    """How far Keras ends from `first` when each starting weight is off by one rounding error."""
    rng, gaps, dtype = np.random.default_rng(0), [], start[0].dtype
    for _ in range(NUDGES):
        for variable in model.optimizer.variables:
            if variable is not model.optimizer.learning_rate:
                variable.assign(np.zeros(variable.shape, variable.dtype))
        shake = np.finfo(dtype).eps
        nudged = [(w + w * shake * rng.choice([-1, 1], w.shape)).astype(w.dtype) for w in start]
        gaps.append(_gaps(_run(model, nudged, batches, dtype), first))
    return np.max([losses for losses, _ in gaps], axis=0), max(moved for _, moved in gaps)


def _gaps(ours: Run, theirs: Run) -> tuple[Array, float]:
    """Each step's gap in the loss, as a share of the largest loss; and the gap in the movement."""
    losses = np.abs(ours.losses - theirs.losses) / theirs.losses.max()
    return losses, relative_error(ours.movement, theirs.movement)


def compare(architecture: Architecture, theirs: Side, ours: Side) -> list[dict[str, Any]]:
    """For each run, the curves and the checks."""
    results = []
    for key, their in theirs.runs.items():
        dtype, phase, optimizer = key
        title = f"{architecture.phase_name(phase)}, {optimizer}, {dtype}"
        (gaps, moved), (drift, drifted) = _gaps(ours.runs[key], their), theirs.drift[key]
        measured = [
            ("loss", float(gaps.max()), float(drift.max()), verdict.STEP_LOSS),
            ("movement of the weights", moved, drifted, verdict.STEP_MOVEMENT),
        ]
        checks = [
            Check(
                f"{STEPS} steps of the {title}",
                measure,
                error,
                max(least[dtype], verdict.DRIFT_FACTOR * yardstick),
            )
            for measure, error, yardstick, least in measured
        ]
        results.append(
            {
                "title": title,
                "dtype": dtype,
                "losses": {
                    "Keras": their.losses.tolist(),
                    "minidl": ours.runs[key].losses.tolist(),
                },
                "gaps": gaps.tolist(),
                "keras_gaps": drift.tolist(),
                "yardsticks": [yardstick for _, _, yardstick, _ in measured],
                "checks": checks,
            }
        )
    return results
