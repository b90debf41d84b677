"""The choices that decide a run's result, and the command that repeats them."""

import os
from dataclasses import asdict, dataclass
from typing import Any

from minidl.support.arguments import one_of
from minidl.support.terminal import shell_words

MODELS = ("transfer", "cnn", "prototype")
_RANGES = {"seed": (0, 2**32 - 1), "epochs": (0, 10_000), "size": (8, 1024)}


@dataclass(frozen=True)
class Settings:
    """The options of `minidl train`. None leaves the choice to the recipe."""

    model: str = "transfer"
    seed: int = 0
    group_by: str | None = None
    resplit: bool = False
    size: int | None = None
    epochs: int | None = None
    flip: bool | None = None
    weights: str | None = "imagenet"  # None: no pretrained base, even for finding related images

    def __post_init__(self) -> None:
        one_of("model", self.model, *MODELS)
        if self.weights is not None:
            object.__setattr__(self, "weights", os.fspath(self.weights))
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int) and low <= value <= high):
                raise ValueError(
                    f"--{name} must be a whole number from {low} to {high}; got {value!r}."
                )
        if self.model == "transfer" and self.weights is None:
            raise ValueError(
                "The transfer model needs pretrained weights. Without them, use --model cnn."
            )
        if self.model == "transfer" and (self.size or 32) < 32:
            raise ValueError(f"The transfer model needs --size 32 or more; got {self.size}.")
        if self.model == "cnn" and self.epochs == 0:
            raise ValueError("--epochs 0 would leave the cnn model untrained. Give 1 or more.")
        if self.model == "prototype" and (self.epochs, self.flip) != (None, None):
            raise ValueError(
                "The prototype model is not trained, so it takes no --epochs or --flip."
            )

    def arguments(self) -> list[str]:
        """These settings as options, leaving out the defaults but for model and seed."""
        words = ["--model", self.model, "--seed", str(self.seed)]
        defaults = asdict(Settings())
        for name, value in list(asdict(self).items())[2:]:
            if value != defaults[name]:
                words.append(_option(name.replace("_", "-"), value))
        return words


def _option(name: str, value: Any) -> str:
    if value is None:
        return "--pixels-only"
    if isinstance(value, bool):
        return f"--{name}" if value else f"--no-{name}"
    return f"--{name}={value}"


def command_line(*words: object) -> str:
    """A `minidl` command that can be pasted into this system's shell. Pass paths as `Path`s."""
    texts = [
        f".{os.sep}{word}"
        if isinstance(word, os.PathLike) and str(word).startswith("-")
        else str(word)
        for word in ("minidl", *words)
    ]
    return shell_words(texts)
