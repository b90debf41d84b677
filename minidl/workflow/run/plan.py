"""`plan.toml`: what the user means to do, in a file of their own that minidl never rewrites."""

import json
import tomllib
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from minidl.data.splits import SPLITS

BASELINES = ("auto", "pixels", "features")
METRICS = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "top_2_accuracy": "Top-2 accuracy",
    "macro_f1": "Mean F1",
}
_MAX_BYTES = 2**20


@dataclass(frozen=True)
class Plan:
    """The contents of a plan. `as_toml` explains each field."""

    name: str = ""
    baseline: str = "auto"
    metrics: list[str] = field(default_factory=lambda: ["accuracy", "balanced_accuracy"])
    risks: list[str] = field(default_factory=list)
    split: dict[str, float] = field(
        default_factory=lambda: {"train": 0.7, "validation": 0.15, "test": 0.15}
    )
    rules: dict[str, str] = field(default_factory=dict)

    @property
    def shares(self) -> list[float]:
        """The sizes of train, validation and test."""
        return [self.split.get(split, 0) for split in SPLITS]

    def check_rules(self, class_names: Sequence[str], path: Path) -> None:
        """Refuse a rule that the report would otherwise drop without a word."""
        if strangers := [
            name for name, rule in self.rules.items() if rule and name not in class_names
        ]:
            raise ValueError(
                f"{path} has a rule for {strangers[0]!r}, which is no class. The classes are "
                f"{', '.join(map(repr, class_names))}."
            )

    def as_toml(self) -> str:
        shares = "\n".join(f"{split} = {share}" for split, share in self.split.items())
        rules = "\n".join(f"{_quoted(name)} = {_quoted(rule)}" for name, rule in self.rules.items())
        return f"""\
# This file is yours to edit. `minidl report RUN` puts your words in the report, and
# `minidl train DATA --plan plan.toml` trains by it.
name = {_quoted(self.name)}

# What the prototype baseline compares: "pixels", the pretrained base's "features", or "auto",
# which is features for the pretrained models and pixels for the others.
baseline = {_quoted(self.baseline)}

# The scores that the report compares, from: {", ".join(METRICS)}.
metrics = {_quoted(self.metrics)}

# What could make the score misleading, such as "All the photos were taken in one room."
risks = {_quoted(self.risks)}

# The share of the images in each split. Data that comes in split folders keeps its own.
# The default model is cross-validated on train and validation together.
[split]
{shares}

# For each class, a rule by which another person would label a photo as you do.
[rules]
{rules}
"""


def _quoted(value: str | list[str]) -> str:
    """JSON's strings and lists of them are TOML's too, but for the delete character."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def read_plan(path: Path) -> Plan:
    """Read and check a plan. What it leaves out takes its default."""
    if path.stat().st_size > _MAX_BYTES:
        raise ValueError(f"{path} is past the limit of {_MAX_BYTES:,} bytes for a plan.")
    try:
        given = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ValueError(
            f'{path} is not valid TOML: {error}. Text goes in straight "double quotes".'
        ) from None
    expected = {
        "name": (lambda v: isinstance(v, str), "text"),
        "baseline": (lambda v: v in BASELINES, f"one of {', '.join(BASELINES)}"),
        "metrics": (
            lambda v: _all_text(v, list) and v and set(v) <= set(METRICS),
            f"a list from {', '.join(METRICS)}",
        ),
        "risks": (lambda v: _all_text(v, list), "a list of texts"),
        "rules": (lambda v: _all_text(v, dict), "a table with a text for each class"),
        "split": (
            _are_shares,
            "shares for train, validation and, if wanted, test, that add up to 1",
        ),
    }
    for key, value in given.items():
        if key not in expected:
            raise ValueError(f"{path} has the unknown key {key!r}. Use: {', '.join(expected)}.")
        if not expected[key][0](value):
            raise ValueError(f"In {path}, {key} must be {expected[key][1]}; got {value!r}.")
    rules = {unicodedata.normalize("NFC", k): v for k, v in given.pop("rules", {}).items()}
    return Plan(**given, rules=rules)


def _all_text(value: Any, container: type) -> bool:
    items = value.values() if isinstance(value, dict) else value
    return type(value) is container and all(isinstance(item, str) for item in items)


def _are_shares(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and set(value) <= set(SPLITS)
        and all(type(share) in (int, float) and 0 <= share < 1 for share in value.values())
        and min(value.get("train", 0), value.get("validation", 0)) > 0
        and abs(sum(value.values()) - 1) < 1e-6
    )
