"""Made-up files for the rows that read from disk. Each function writes `target`."""

import shutil
from pathlib import Path

import numpy as np
from PIL import Image

from minidl.data import synthetic
from parity.bench.timing import pictures
from parity.scripts import for_minidl, keras_source


def jpegs(folder: Path, target: str, count: int, height: int, width: int) -> None:
    """`count` files in two class folders. They compress about as well as photos do."""
    paths = [Path(target, "ab"[index % 2], f"{index}.jpg") for index in range(count)]
    for index, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        if index < 4:
            _photo(height, width, index).save(path, quality=90)
        else:  # decoding a copy is as much work, and writing it is far less
            shutil.copyfile(paths[index % 4], path)


def batters(folder: Path, target: str, per_class: int) -> None:
    """Five class folders that a model can learn."""
    drawn = synthetic.batters((per_class,), size=256)
    for image, label, name in zip(drawn.images, drawn.labels, drawn.names, strict=True):
        path = Path(target, drawn.class_names[label], f"{name}.jpg")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path, quality=90)


def ball_crops(folder: Path, target: str) -> None:
    """The crops that the ball lesson draws for itself, as folders."""
    synthetic.ball_crops().write(target)


def ball_script(folder: Path, target: str, library: str) -> None:
    """The plain Keras script, with its imports changed if `library` is minidl."""
    source = keras_source("ball")
    Path(target).write_text(source if library == "keras" else for_minidl(source), encoding="utf-8")


def yolo_export(folder: Path, target: str, frames: int) -> None:
    """1920×1080 frames, each labelled with a ball and twenty players."""
    rng, first = np.random.default_rng(0), Path(target, "train", "images", "train0.jpg")
    for index in range(frames):
        split = "valid" if index % 5 == 4 else "train"
        image = Path(target, split, "images", f"{split}{index}.jpg")
        labels = Path(target, split, "labels", f"{split}{index}.txt")
        for path in (image, labels):
            path.parent.mkdir(parents=True, exist_ok=True)
        if index:
            shutil.copyfile(first, image)
        else:
            _photo(1080, 1920, 0).save(first, quality=90)
        boxes = [(0, 0.006, 0.011), *[(1, 0.015, 0.05)] * 20]
        centres = rng.uniform(0.1, 0.9, (len(boxes), 2))
        lines = (f"{k} {x} {y} {w} {h}\n" for (k, w, h), (x, y) in zip(boxes, centres, strict=True))
        labels.write_text("".join(lines), encoding="utf-8")
    config = "train: train/images\nval: valid/images\nnames: [ball, player]\n"
    Path(target, "data.yaml").write_text(config, encoding="utf-8")


def _photo(height: int, width: int, seed: int) -> Image.Image:
    small = pictures(1, (height // 2, width // 2, 3), seed)[0]
    return Image.fromarray(small).resize((width, height), Image.Resampling.BILINEAR)
