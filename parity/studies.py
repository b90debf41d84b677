"""The three studies: which data each takes, and which processes it runs."""

import importlib
import logging
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from minidl.data import ImageSet, synthetic
from minidl.support.terminal import note
from parity import lockstep, prototype, training
from parity.twins import Architecture


@dataclass(frozen=True)
class Plan:
    """How much a study does."""

    title: str
    size: int  # of the images, in pixels
    epochs: tuple[int, ...] = ()  # of each phase
    seeds: int = 1
    layer_batch: int = 0  # the images in a batch when layers are compared
    step_batch: int = 0  # and in lockstep
    pretrained: str | None = None


PLANS = {
    "ball": Plan("Ball CNN", 64, (15,), seeds=3, layer_batch=4, step_batch=32),
    "prototype": Plan("Prototype baseline", 64),
    "transfer": Plan(
        "Transfer model", 224, (2, 2), seeds=3, layer_batch=2, step_batch=2, pretrained="imagenet"
    ),
}


def load(source: Path | None, plan: Plan, ball_class: str) -> ImageSet:
    """Crops from a YOLO export, or class folders. Without a source, the lesson's drawn images."""
    from minidl.data.crops import cut_crops
    from minidl.data.yolo.description import find_description

    if source is None:
        return synthetic.batters() if plan.pretrained else synthetic.ball_crops()
    if find_description(source) is not None:
        return cut_crops(source, ball_class=ball_class)
    return ImageSet.from_folder(source, plan.size)


def in_own_process(function: str, *arguments: Any) -> Any:
    """Call "module.function" of this package in a new process, which loads only what that needs."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _hush_tensorflow) as pool:
        try:
            return pool.submit(call, function, *arguments).result()
        except BrokenProcessPool as error:
            raise OSError(
                f"The process for {function} died, most likely for lack of memory. Try fewer "
                "images, or set MINIDL_TRACEBACK=1 to see its messages."
            ) from error


def _hush_tensorflow() -> None:
    """Drop the start-up log of its C++ code, which no setting turns off. Python still prints."""
    if not os.environ.get("MINIDL_TRACEBACK"):
        logging.getLogger("tensorflow").setLevel(logging.ERROR)  # a model for each seed alarms it
        sys.stderr = os.fdopen(os.dup(2), "w", encoding=sys.stderr.encoding)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def call(function: str, *arguments: Any) -> Any:
    module, name = function.split(".")
    return getattr(importlib.import_module(f"parity.{module}"), name)(*arguments)


def study(plan: Plan, data: ImageSet) -> dict[str, Any]:
    """Everything that the report says about one model, from the narrowest check to the widest."""
    train, (images, labels) = data.arrays("train"), data.arrays("validation")
    results: dict[str, Any] = {
        "title": plan.title,
        "class_names": data.class_names,
        "images": {"train": len(train[1]), "validation": len(labels), "size": images.shape[1]},
        "majority_accuracy": float(np.bincount(labels).max() / len(labels)),
        "remarks": data.remarks,
    }
    if not plan.epochs:
        note(f"{plan.title}: scikit-learn, then minidl")
        theirs = in_own_process("prototype.with_scikit_learn", train, images)
        ours = in_own_process("prototype.with_minidl", train, images)
        return results | {"training": prototype.compare(theirs, ours, labels, data.class_names)}

    def step(doing: str, function: str, *arguments: Any) -> Any:
        note(f"{plan.title}: {doing}")
        return in_own_process(function, *arguments)

    model = Architecture(len(data.class_names), images.shape[1], plan.pretrained)
    results["plan"] = plan
    few, batches = (lockstep.batches_of(*train, n) for n in (plan.layer_batch, plan.step_batch))
    results["layers"] = step("layer by layer", "layerwise.compare", model, few)
    results["optimizers"] = step("optimizers", "updates.compare")

    theirs = step("lockstep in Keras", "lockstep.take_steps", "keras", model, batches)
    ours = step(
        "lockstep in minidl", "lockstep.take_steps", "minidl", model, batches, theirs.weights
    )
    results["lockstep"] = lockstep.compare(model, theirs, ours)

    job = (model, train, (images, labels), plan.epochs, plan.seeds)
    theirs = step("full training in Keras", "training.train", "keras", *job)
    ours = step("full training in minidl", "training.train", "minidl", *job)
    borrowed = in_own_process("training.predict_in_minidl", model, theirs.first_weights, images)
    results["training"] = training.compare(theirs, ours, borrowed, labels, data.class_names)
    return results
