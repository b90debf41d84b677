"""Each chapter's options. A script reads its command line, and a notebook has the defaults."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lessons.support.contents import title
from minidl.support.files import writable_folder
from minidl.utils import set_random_seed

Option = tuple[str, Any, Any, str]  # the flag, what reads its value, its default, and its help


def begin(chapter: str, arguments: Sequence[str] | None = None) -> argparse.Namespace:
    """Read the options, make the folder for pictures, and fix everything that is random."""
    options = parse(chapter, command_line(chapter) if arguments is None else arguments)
    writable_folder(options.out)
    set_random_seed(options.seed)
    np.set_printoptions(precision=3, suppress=True)
    return options


def command_line(chapter: str) -> list[str]:
    """The script's arguments. In a notebook, `sys.argv` holds the kernel's own, unless in %run."""
    in_notebook = "ipykernel" in sys.modules and Path(sys.argv[0]).stem != chapter
    return [] if in_notebook else sys.argv[1:]


def folder(text: str) -> Path:
    return Path(text).expanduser()  # Windows's shells leave ~ as it is


def whole(lowest: int, highest: int = 10**9) -> Any:
    def read(text: str) -> int:
        if not text.isdecimal() or not lowest <= int(text) <= highest:
            message = f"{text} is not a whole number from {lowest} to {highest:,}"
            raise argparse.ArgumentTypeError(message)
        return int(text)

    return read


def share(text: str) -> float:
    if not 0 <= float(text) < 1:
        raise argparse.ArgumentTypeError(f"must be from 0 to below 1, not {text}")
    return float(text)


SPECIAL: dict[Any, Any] = {bool: {"action": "store_true"}, list: {"nargs": "+"}}
count = whole(1)
BALL_CLASS = ("--ball-class", str, "ball", "a YOLO export's name for the ball")
GROUP_BY = ("--group-by", str, None, 'split afresh, grouped by "prefix", "folder" or a regex')
EPOCHS = ("--epochs", count, 10, "passes over the digits")

OPTIONS: dict[str, list[Option]] = {
    "prototype_baseline": [
        ("--data", str, None, "a folder or zip with a folder for each class, or a YOLO export"),
        BALL_CLASS,
        GROUP_BY,
    ],
    "gradient_descent": [EPOCHS, ("--learning-rate", float, 0.5, "for the digits")],
    "backprop": [
        ("--depth", count, 10, "hidden layers of the deep network"),
        EPOCHS,
        ("--learning-rate", float, 0.1, "for every network"),
    ],
    "optimization": [
        ("--depth", count, 10, "hidden layers of the deep network"),
        EPOCHS,
        ("--learning-rate", float, 0.01, "for the first race and the batch sizes"),
    ],
    "convolution": [
        ("--model", folder, None, "a .keras file to look into (default: the ball CNN's, if saved)"),
        ("--image", folder, None, "a picture to show it (default: a drawn ball)"),
    ],
    "ball_cnn": [
        ("--data", str, None, "a YOLO export (folder, zip, data.yaml), or ball/ and no_ball/"),
        ("--epochs", count, 15, "passes over the training crops"),
        ("--dropout", share, 0.0, "share of dense units to drop, such as 0.5"),
        ("--filters", list, ["16,32,64"], "for each of 1 to 4 blocks"),
        BALL_CLASS,
        GROUP_BY,
    ],
    "overfitting": [
        ("--images", whole(2, 2000), 20, "training images of each class"),
        ("--epochs", count, 60, "passes over them"),
        ("--dropout", share, 0.5, "share of units to drop"),
    ],
    "deep_networks": [("--depth", count, 30, "hidden layers of the deep networks"), EPOCHS],
    "shot_classifier": [
        ("--data", str, None, "a folder or zip with one folder of photos for each class"),
        ("--epochs", count, 30, "the most for phase 1"),
        ("--fine-tune-epochs", count, 20, "the most for phase 2"),
        ("--size", whole(32, 1024), None, "of the images (default: 224, or 128 if synthetic)"),
        ("--no-shot", bool, False, "add a sixth synthetic class: nobody playing"),
        GROUP_BY,
        ("--weights", str, "imagenet", "or a local model.safetensors"),
    ],
    "attention": [
        ("--epochs", count, 15, "passes over the digits"),
        ("--image", folder, None, "a photo for the attention maps (default: a flower)"),
        ("--weights", str, "pretrained", "or a local model.safetensors of DINOv2"),
    ],
    "speed": [],
    "find_the_ball": [
        ("--epochs", count, 6, "passes over the crops, at first and in each round"),
        ("--rounds", count, 3, "of training again on false finds"),
    ],
}


def parse(chapter: str, arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(f"python -m lessons.{chapter}", description=title(chapter))
    shared: list[Option] = [
        ("--out", folder, f"runs/{chapter}", "replaces this chapter's last results"),
        ("--seed", whole(0), 0, "fixes everything that is random"),
    ]
    for flag, read, default, text in [*shared, *OPTIONS[chapter]]:
        how = SPECIAL.get(read, {"type": read})
        if default is not None and read is not bool:
            text += f" (default: {default[0] if read is list else default})"
        parser.add_argument(flag, default=default, help=text, **how)
    options = parser.parse_args(arguments)

    given = vars(options)
    if "filters" in given:
        words = " ".join(options.filters).replace(",", " ").split()
        if not 1 <= len(words) <= 4 or not all(word.isdecimal() and int(word) for word in words):
            parser.error(f"--filters takes 1 to 4 counts, such as 16 32 64, not {' '.join(words)}")
        options.filters = [int(word) for word in words]
    if given.get("data") and given.get("no_shot"):
        parser.error("--no-shot is for the synthetic set: with --data, add a folder no_shot")
    for flag, _, default, _ in (BALL_CLASS, GROUP_BY):
        if given.get(flag[2:].replace("-", "_"), default) != default and not options.data:
            parser.error(f"{flag} describes your own data: give --data too")
    return options
