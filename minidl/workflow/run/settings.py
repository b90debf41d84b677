"""The choices that decide a run's result, and the command that repeats them."""

import os
from dataclasses import asdict, dataclass
from typing import Any

from minidl.support.arguments import one_of
from minidl.support.terminal import shell_words

MODELS = ("features", "transfer", "cnn", "prototype")
AUGMENTS = ("none", "light", "strong")
PUBLISHED = "pretrained"  # as `weights`: download those that the model needs
_RANGES = {"seed": (0, 2**32 - 1), "epochs": (0, 10_000), "size": (8, 1024)}


@dataclass(frozen=True)
class Settings:
    """The options of `minidl train`. None leaves the choice to the recipe."""

    model: str = "features"
    seed: int = 0
    group_by: str | None = None
    resplit: bool = False
    size: int | None = None
    epochs: int | None = None
    flip: bool | None = None
    augment: str | None = None
    learning_rate: float | None = None
    weights: str | None = PUBLISHED  # None: no pretrained base, even for finding related images
    classes: list[str] | None = None

    def __post_init__(self) -> None:
        one_of("model", self.model, *MODELS)
        one_of("augment", self.augment, None, *AUGMENTS)
        if self.weights is not None:
            same = (self.model, self.weights) == ("transfer", "imagenet")
            object.__setattr__(self, "weights", PUBLISHED if same else os.fspath(self.weights))
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int) and low <= value <= high):
                raise ValueError(
                    f"--{name} must be a whole number from {low} to {high}; got {value!r}."
                )
        rate = self.learning_rate
        if rate is not None and not (isinstance(rate, int | float) and 0 < rate <= 1):
            raise ValueError(f"--learning-rate must be above 0 and at most 1; got {rate!r}.")
        if self.pretrained and self.weights is None:
            raise ValueError(
                f"The {self.model} model needs pretrained weights. Without them, use --model cnn."
            )
        if self.pretrained and (self.size or 32) < 32:
            raise ValueError(f"The {self.model} model needs --size 32 or more; got {self.size}.")
        if self.model == "cnn" and self.epochs == 0:
            raise ValueError("--epochs 0 would leave the cnn model untrained. Give 1 or more.")
        if self.model in ("features", "prototype") and (given := by_epochs(asdict(self))):
            raise ValueError(
                f"The {self.model} model is not trained by epochs, so it takes no {given}. That "
                "is for --model transfer and cnn."
            )

    @property
    def pretrained(self) -> bool:
        """Whether the model is built on a backbone."""
        return self.model in ("features", "transfer")

    def arguments(self) -> list[str]:
        """These settings as options, leaving out the defaults but for model and seed."""
        words = ["--model", self.model, "--seed", str(self.seed)]
        defaults = asdict(Settings())
        for name, value in list(asdict(self).items())[2:]:
            if name == "classes":
                words += [_option(name, one) for one in value or ()]
            elif value != defaults[name]:
                words.append(_option(name.replace("_", "-"), value))
        return words


def by_epochs(options: dict[str, Any]) -> str | None:
    """The first of `options` that only a model trained by epochs can follow, as it is typed."""
    given = [
        name for name in ("epochs", "augment", "learning_rate") if options.get(name) is not None
    ]
    given += ["flip"] if options.get("flip") else []
    return f"--{given[0].replace('_', '-')}" if given else None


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
