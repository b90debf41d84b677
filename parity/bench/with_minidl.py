"""minidl's side: whole calls of `fit` and `predict` on arrays, their fixed costs included."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

import minidl
from parity.architectures import loss_for
from parity.bench import networks
from parity.bench.timing import LEARNING_RATE, Run, batches_for, pictures, repeating


def train(folder: Path, network: str, batch: int) -> Run:
    """A step of `fit`, with shuffling."""
    model = networks.build(minidl, network, folder)
    model.compile(minidl.optimizers.Adam(LEARNING_RATE), loss_for(model))
    return _through(
        lambda x, y: model.fit(x, y, batch_size=batch, verbose=0), *batches_for(model, batch)
    )


def predict(folder: Path, network: str, batch: int) -> Run:
    """A batch of `predict`."""
    model = networks.build(minidl, network, folder)
    return _through(
        lambda x, _: model.predict(x, batch_size=batch, verbose=0), *batches_for(model, batch)
    )


def one_image(folder: Path, network: str) -> Run:
    """A call of `predict_on_batch`."""
    model = networks.build(minidl, network, folder)
    image = batches_for(model, 1)[0][0]
    return repeating(lambda: model.predict_on_batch(image))


def augment(folder: Path) -> Run:
    """A batch through the transfer model's augmentation."""
    model = networks.augmentation(minidl)
    images = pictures(32, model.input_shape[1:])
    return repeating(lambda: model(images, training=True))


def _through(call: Callable[..., object], images: np.ndarray, labels: np.ndarray) -> Run:
    def run(count: int) -> float:
        steps = min(count, len(images))
        x, y = (one[:steps].reshape(-1, *one.shape[2:]) for one in (images, labels))
        return repeating(lambda: call(x, y), steps)(count)

    return run
