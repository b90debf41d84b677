"""The models that train by epochs, `transfer` and `cnn`, with a checkpoint after each."""

from dataclasses import replace

import numpy as np

from minidl.saving import load_model
from minidl.support.seeding import set_random_seed
from minidl.support.terminal import note
from minidl.training.model import Model
from minidl.workflow.audit.findings import Audit
from minidl.workflow.recipes import networks
from minidl.workflow.recipes.fitting import Task
from minidl.workflow.recipes.mirroring import mirroring_is_harmless
from minidl.workflow.run.checkpoints import Checkpoints
from minidl.workflow.run.settings import Settings


def fitted(
    checkpoints: Checkpoints, settings: Settings, audit: Audit, images: np.ndarray, task: Task
) -> Model:
    """Run the epochs that are still to do, and return the model of the epoch that is kept."""
    state = checkpoints.state
    if "last" in state:
        note(f"Resuming after epoch {state['last']}.")
        model = load_model(checkpoints.file("last"))
    else:
        model, head_history = _new_model(settings, audit, images, task)
        model.class_names = task.class_names
        checkpoints.begin(model, head_history)
    schedule = task.schedule(settings.model)
    if settings.epochs is not None:
        schedule = replace(schedule, epochs=settings.epochs)
    if settings.learning_rate is not None:
        schedule = replace(schedule, peak_rate=settings.learning_rate)
    state["learning_rate"] = schedule.peak_rate
    if (done := state["last"] - state["head_epochs"]) < schedule.epochs:
        note("Fine-tuning the top of the base." if state["head_epochs"] else "Training.")
        task.fit(model, images, schedule, checkpoints, initial_epoch=done)
    return model if state["kept"] == state["last"] else load_model(checkpoints.file("kept"))


def _new_model(
    settings: Settings, audit: Audit, images: np.ndarray, task: Task
) -> tuple[Model, dict[str, list[float]]]:
    strength = settings.augment or "light"
    flip = settings.flip
    if flip is None:
        flip = strength != "none" and _may_mirror(audit, task)
    set_random_seed(settings.seed)  # after that test, whose draws depend on what was cached
    varying = networks.augmentation(settings.model, strength, flip)
    if settings.model == "cnn":
        return networks.cnn_model(images.shape[1], task, varying), {}
    assert audit.features is not None
    model, history = networks.transfer_model(audit.features, task, varying)
    note(f"Head on the frozen features: accuracy {history['val_accuracy'][-1]:.3f}.")
    return model, history


def _may_mirror(audit: Audit, task: Task) -> bool:
    if (features := audit.features) is None:
        step = -(-audit.images.shape[1] // 24)  # a few pixels are enough, and quicker
        harmless = mirroring_is_harmless(
            _flat(audit.images[:, ::step, ::step]),
            lambda rows: _flat(audit.images[rows, ::step, ::-step]),
            task,
        )
    else:
        harmless = mirroring_is_harmless(
            features.subject,
            lambda rows: features.extractor(audit.images[rows, :, ::-1]).subject,
            task,
        )
    if not harmless:
        note("Training images are not mirrored, since that might change their class (see --flip).")
    return harmless


def _flat(images: np.ndarray) -> np.ndarray:
    return images.reshape(len(images), -1)
