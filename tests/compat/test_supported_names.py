"""The page of supported names, held to the code."""

import functools
import re
from pathlib import Path

import pytest

import minidl

PAGE = (Path(__file__).parents[2] / "docs" / "keras-scripts.md").read_text(encoding="utf-8")


def rows(heading):
    """The names in the first two cells of each row of the table under `heading`."""
    lines = PAGE.partition(f"## {heading}\n")[2].partition("\n## ")[0].splitlines()
    cells = (line.split("|")[1:3] for line in lines if line.startswith("| `"))
    return [[re.findall("`(.+?)`", cell) for cell in pair] for pair in cells]


def ours(path):
    return functools.reduce(getattr, path.split("."), minidl)


SUPPORTED = {module: names for (module,), names in rows("Supported names")}


@pytest.mark.parametrize("module", SUPPORTED)
def test_a_row_lists_the_names_that_both_libraries_have(module):
    tensorflow, owner = pytest.importorskip("tensorflow"), ours(module)
    first, *rest = module.split(".")
    # Keras 3 keeps the older spellings under tf.keras alone, and `saving` out of it.
    keras = pytest.importorskip("keras") if first == "saving" else tensorflow.keras
    start = {"tf": tensorflow, "keras": keras}.get(first) or getattr(keras, first)
    theirs = functools.reduce(getattr, rest, start)
    public = (name for name in dir(theirs) if not name.startswith("_"))
    shared = {name for name in public if hasattr(owner, name)}
    assert set(SUPPORTED[module]) == shared


@pytest.mark.parametrize("path", [path for paths, _ in rows("What is missing") for path in paths])
def test_a_missing_name_is_missing_and_has_advice(path):
    with pytest.raises(AttributeError, match=r"has no '\w+'\. \w"):
        ours(path)
