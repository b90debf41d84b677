"""What the chapters work on: the built-in data, or what the options name."""

from argparse import Namespace
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from lessons.support.showing import table
from minidl import Input, Model, Sequential, layers, models
from minidl.data import ImageSet, read_image, stratified_split
from minidl.data.crops import cut_crops
from minidl.data.synthetic import BALL_CLASSES, ball_crops
from minidl.data.yolo.description import find_description
from minidl.support.terminal import say
from minidl.workflow.run.bare_model import HELD_OUT

Data = tuple[np.ndarray, np.ndarray]  # samples, and their labels


def digit_images(seed: int) -> ImageSet:
    """scikit-learn's 1,797 handwritten digits: 8×8 pixels, from 0 to 16."""
    from sklearn.datasets import load_digits

    found = load_digits()
    splits = stratified_split(found.target, seed=seed)
    names = [f"image {index}" for index in range(len(splits))]
    return ImageSet(found.images.astype(np.uint8), found.target, list("0123456789"), splits, names)


def digits(seed: int) -> tuple[Data, Data]:
    """The training and validation digits, each as a row of 64 numbers from 0 to 1."""
    images = digit_images(seed)
    train, valid = (
        (x.reshape(-1, 64) / np.float32(16), labels)
        for x, labels in map(images.arrays, ("train", "validation"))
    )
    return train, valid


def photo(name: str, size: tuple[int, int]) -> np.ndarray:
    """One of scikit-learn's two sample photos, "china" or "flower", as (height, width, 3)."""
    return read_image(str(files("sklearn") / "datasets" / "images" / f"{name}.jpg"), size)


def own_images(options: Namespace, class_names: list[str] | None = None) -> ImageSet:
    """What --data names, at 64×64: crops cut from a YOLO export, or a folder for each class."""
    splitting = {"group_by": options.group_by, "seed": options.seed}
    if find_description(options.data):
        return cut_crops(options.data, ball_class=options.ball_class, size=64, **splitting)
    return ImageSet.from_folder(options.data, 64, class_names=class_names, **splitting)


def load_crops(options: Namespace) -> ImageSet:
    """Drawn crops of a pitch, or those of --data. Crops that are cut from frames are saved."""
    if options.data is None:
        say("These crops are synthetic. Give --data a YOLO export to train on real frames.")
        return ball_crops(size=64, seed=options.seed)
    crops = own_images(options, BALL_CLASSES)
    if find_description(options.data):
        crops.write(options.out / "crops")
    return crops


def describe(images: ImageSet) -> None:
    """Print how many images each class has in each split, and anything that looks wrong."""
    counts = images.counts()
    table(["class", *counts], zip(images.class_names, *counts.values(), strict=True))
    for remark in images.remarks:
        say(remark)


def save_held_out(images: ImageSet, out: Path) -> None:
    """Write the validation and test images where `minidl evaluate` looks for them."""
    rows = np.flatnonzero(images.splits != "train")
    kept = {field: getattr(images, field)[rows] for field in ("images", "labels", "splits")}
    names = [f"{images.names[row]}_{row}" for row in rows]  # two files may share a stem
    replace(images, names=names, groups=None, **kept).write(out / HELD_OUT)


def model_and_picture(options: Namespace) -> tuple[Model, np.ndarray]:
    """The CNN of --model, or the saved ball CNN, or a stand-in; and a picture that fits it."""
    saved = Path("runs/ball_cnn/model.keras")
    path = options.model or (saved if saved.exists() else None)
    model = models.load_model(path) if path else _stand_in(options.seed)
    convolves = any(isinstance(one, layers.Conv2D) for one in model.layers)
    if not convolves or model.input_shape[3:] != (3,) or None in model.input_shape[1:]:
        raise ValueError("--model needs a model of Conv2D layers on colour images of a fixed size.")
    height, width = model.input_shape[1:3]
    if options.image:
        return model, read_image(options.image, (height, width), **model.preprocessing)
    return model, ball_crops((1,), max(height, width), options.seed).images[1, :height, :width]


def _stand_in(seed: int) -> Model:
    say("There is no saved ball model yet, so a stand-in trains for 3 epochs.")
    stack: list[Any] = [Input((64, 64, 3)), layers.Rescaling(1 / 255)]
    for filters in (16, 32, 64):
        stack += [layers.Conv2D(filters, 3, activation="relu"), layers.MaxPooling2D()]
    head = [layers.Flatten(), layers.Dense(64, "relu"), layers.Dense(1, "sigmoid")]
    model = Sequential([*stack, *head])
    model.compile("adam", "binary_crossentropy")
    model.fit(ball_crops((300,), seed=seed).dataset("train"), epochs=3, verbose=0)
    return model
