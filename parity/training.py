"""Full training, as a user would run it: each library with its own random numbers."""

import importlib
import itertools
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from minidl.layer import Array
from minidl.support.terminal import note
from minidl.workflow.curves import join_histories
from minidl.workflow.evaluation import Evaluation
from parity import machine, verdict
from parity.architectures import LEARNING_RATES
from parity.twins import Architecture, Twin, leaves
from parity.verdict import Check, relative_error

Split = tuple[Array, Array]


@dataclass
class Trained:
    """One library's runs. The lists have an entry for each seed."""

    histories: list[dict[str, list[float]]] = field(default_factory=list)
    predictions: list[Array] = field(default_factory=list)  # for the validation images
    seconds: list[float] = field(default_factory=list)
    first_weights: list[Array] = field(default_factory=list)  # after the first seed's training
    behaviour: dict[str, Any] = field(default_factory=dict)
    megabytes: float | None = None


def train(
    library_name: str,
    architecture: Architecture,
    training: Split,
    validation: Split,
    epochs: Sequence[int],
    seeds: int,
) -> Trained:
    """Train for `epochs[0]` epochs in phase 1, and so on. The last epoch's weights are scored."""
    library, trained = importlib.import_module(library_name), Trained()
    for seed in range(seeds):
        library.utils.set_random_seed(seed)
        twin = architecture.build(library, randomness=True)
        statistics, histories, counts = _statistics(twin), [], []
        started = time.perf_counter()
        for phase, count in zip(architecture.phases, epochs, strict=True):
            twin.start(phase, library.optimizers.Adam(LEARNING_RATES[phase]), metrics=["accuracy"])
            fitted = twin.model.fit(
                *training, batch_size=32, epochs=count, validation_data=validation, verbose=0
            )
            histories.append(fitted.history)
            counts.append(sum(int(np.prod(one.shape)) for one in twin.model.trainable_weights))
        trained.seconds.append(time.perf_counter() - started)
        trained.histories.append(join_histories(*histories))
        trained.predictions.append(twin.model.predict(validation[0], verbose=0))
        note(f"  seed {seed}: accuracy {trained.histories[-1]['val_accuracy'][-1]:.3f}")
        if seed == 0:
            trained.first_weights = twin.model.get_weights()
            trained.behaviour = {"trainable parameters": counts}
            if architecture.pretrained:
                fixed = all(map(np.array_equal, statistics, _statistics(twin)))
                trained.behaviour["batch-norm statistics stay fixed"] = fixed
                trained.behaviour["the head's dropout fires"] = dropout_fires(twin, validation[0])
    trained.megabytes = machine.peak_megabytes()
    return trained


def _statistics(twin: Twin) -> list[Array]:
    layers = (layer for layer in leaves(twin.model) if hasattr(layer, "moving_mean"))
    return [values for layer in layers for values in layer.get_weights()[-2:]]


def dropout_fires(twin: Twin, images: Array) -> bool:
    """Blind the head to its input, spoiling the model: then only dropout can vary its answer."""
    first = twin.model.get_layer("hidden1")
    kernel, bias = first.get_weights()
    first.set_weights([np.zeros_like(kernel), np.ones_like(bias)])
    once, again = (np.asarray(twin.model(images[:1], training=True)) for _ in range(2))
    return not np.array_equal(once, again)


def predict_in_minidl(architecture: Architecture, weights: list[Array], images: Array) -> Array:
    """What minidl makes of `images` with weights that were trained elsewhere."""
    model = architecture.build(importlib.import_module("minidl"), randomness=True).model
    model.set_weights(weights)
    return model.predict(images, verbose=0)


def compare(
    theirs: Trained, ours: Trained, borrowed: Array, labels: Array, class_names: list[str]
) -> dict[str, Any]:
    """Scores, disagreements and checks. `borrowed` is minidl's prediction from Keras's weights."""
    sides = {"Keras": theirs, "minidl": ours}
    scored = {
        name: [Evaluation(labels, outputs, class_names) for outputs in side.predictions]
        for name, side in sides.items()
    }
    right = [np.array([one.correct for one in runs], float) for runs in scored.values()]
    answers = {name: [one.predicted for one in runs] for name, runs in scored.items()}
    measure = "predictions from the weights that Keras trained"
    error = relative_error(borrowed, theirs.predictions[0])
    checks = {"borrowed": Check("full training", measure, error, verdict.OUTPUT["float32"])}
    if len(ours.predictions) > 1:  # one seed cannot show how far two runs differ by chance
        gap = float(abs(right[0].mean() - right[1].mean()))
        checks["accuracy"] = Check("full training", "gap in mean accuracy", gap, chance_gap(*right))
    for what, expected in theirs.behaviour.items():
        wrong = not expected or ours.behaviour[what] != expected
        checks[what] = Check("full training", what, float(wrong), 0.0)
    return {
        "sides": {
            name: {
                "histories": side.histories,
                "scores": [one.as_dict() for one in scored[name]],
                "answers": [one.tolist() for one in answers[name]],
                "mean_accuracy": float(np.mean([one.accuracy for one in scored[name]])),
                "behaviour": side.behaviour,
                "seconds": side.seconds,
                "megabytes": side.megabytes,
            }
            for name, side in sides.items()
        },
        "disagreement": {
            "Keras and minidl": _mean_differing(itertools.product(*answers.values())),
            "two seeds of Keras": _mean_differing(itertools.combinations(answers["Keras"], 2)),
        },
        "checks": checks,
    }


def chance_gap(first: Array, second: Array) -> float:
    """How far two mean accuracies may differ by chance, from (seeds, images) tables of 1 for right.

    Part comes from the choice of images, where only those that the sides answer differently count,
    and one more so that it is never zero. Part comes from the seeds, whose spread is only roughly
    known from so few, hence Student's t.
    """
    from scipy import stats

    seeds, images = first.shape
    of_images = (first.mean(axis=0) - second.mean(axis=0)).var() / images + 1 / images**2
    of_seeds = sum(side.mean(axis=1).var(ddof=1) for side in (first, second)) / seeds
    z, t = (law.interval(verdict.CONFIDENCE)[1] for law in (stats.norm(), stats.t(2 * seeds - 2)))
    return float(np.sqrt(z**2 * of_images + t**2 * of_seeds))


def _mean_differing(pairs: Any) -> float | None:
    counts = [np.sum(first != second) for first, second in pairs]
    return float(np.mean(counts)) if counts else None
