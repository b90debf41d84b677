"""What each layout's reader returns, and the wording that they share."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

PLAIN = "a folder for each class"  # the layout that Keras expects


class Sample(NamedTuple):
    """A file, the name of its class, and its split and session if the data gives them."""

    path: Path
    label: str
    split: str | None
    session: str = ""
    clip: Path | None = None  # that the file is a frame of


@dataclass(frozen=True)
class Reading:
    """One way to understand some data. Every sample lies under `root`.

    `class_names` may name a class with no samples. `class_folders` are where the paths that
    `--group-by folder` reads begin. `layout` completes the sentence "Read as ...", and `remarks`
    says what was left out.
    """

    root: Path
    samples: list[Sample]
    class_names: list[str]
    class_folders: frozenset[Path]
    layout: str
    remarks: list[str]


def some(names: Iterable[object], most: int = 5) -> str:
    """The first few of `names`, for a message."""
    texts = list(map(str, names))
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def left_out(examples: list, kind: str, why: str) -> list[str]:
    """A remark that counts what was left out and shows the first; none if there is nothing."""
    if not examples:
        return []
    plural = "s" * (len(examples) > 1)
    return [f"Left out {len(examples)} {kind}{plural} {why}, such as {examples[0]}."]
