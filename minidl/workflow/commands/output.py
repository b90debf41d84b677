"""What the commands share: the form of their results, and care for the files that they write."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from minidl.support.files import writable_folder
from minidl.support.text_tables import text_table

# Each command's file has a function `command`, which yields every result for JSON and for people.
Results = Iterator[tuple[dict[str, Any], str]]


def claim(path: Path, overwrite: bool) -> None:
    """Refuse, before any work, an output that is taken or cannot be written."""
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists. Choose another name, or pass --overwrite.")
    writable_folder(path.parent)


def counts_table(counts: dict[str, dict[str, int]]) -> str:
    header = ["class", *next(iter(counts.values()))]
    return text_table(header, [[name, *sizes.values()] for name, sizes in counts.items()])
