"""The chapters as Jupyter notebooks."""

import re
from pathlib import Path
from typing import Any

import jupytext
from nbformat.v4 import new_code_cell, new_markdown_cell

from lessons.exercises.exercise import catalog, find
from lessons.support.contents import CHAPTERS, exercises_after, source
from minidl.support.files import writable_folder
from minidl.support.terminal import say

KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
CHAPTER_LINK = re.compile(rf"(\]\((?:[./]*lessons/)?(?:{'|'.join(CHAPTERS)}))\.py\b")
DOCS_LINK = re.compile(r"\[([^]]+)\]\(\.\./([^)#]+)[^)]*\)")

EXERCISES = """## Exercises

Now write it yourself, in this order.

| Name | File | Task |
|---|---|---|
{rows}

The cell below puts the files into `my-exercises`, where it never overwrites your work. Edit a file,
and run the cell again to check it. You can also work in a cell: `exercises.show("{name}")` prints
the task, and `exercises.check("{name}", your_answer)` checks your class or function.
[Exercises](../docs/exercises.md) says more."""
CHECKING = """from lessons import exercises

exercises.start("my-exercises")
passed = exercises.check("{name}", folder="my-exercises")"""


def link_to_notebooks(text: str) -> str:
    """Markdown in which each link to a chapter's script leads to its notebook."""
    return CHAPTER_LINK.sub(r"\1.ipynb", text)


def notebook(chapter: str) -> Any:
    """The chapter's cells, not yet run. Those that only draw start folded."""
    book = jupytext.reads(source(chapter), "py:percent")
    book.metadata = {"kernelspec": KERNEL}
    for cell in book.cells:
        cell.metadata = {"tags": cell.metadata["tags"]} if "tags" in cell.metadata else {}
        if cell.cell_type == "markdown":
            cell.source = link_to_notebooks(cell.source)
        if "hide-input" in cell.metadata.get("tags", ()):
            cell.metadata["jupyter"] = {"source_hidden": True}
    if names := exercises_after(chapter):
        book.cells[-1].source, onward = book.cells[-1].source.rsplit("\n\n", 1)
        book.cells += [*_exercise_cells(names), new_markdown_cell(onward)]
    return book


def _exercise_cells(names: list[str]) -> list[Any]:
    listed = [find(catalog(), name) for name in names]
    rows = "\n".join(f"| `{one.name}` | `{one.path.name}` | {one.title} |" for one in listed)
    text = EXERCISES.format(rows=rows, name=names[0])
    return [new_markdown_cell(text), new_code_cell(CHECKING.format(name=names[0]))]


def write_notebooks(folder: Path) -> None:
    """Write each notebook that `folder` lacks. One that is there may hold a student's work."""
    writable_folder(folder)
    for number, chapter in enumerate(CHAPTERS, start=1):
        path = folder / f"{number:02}_{chapter}.ipynb"
        if path.exists():
            say(f"Kept {path}. Delete it to get a fresh one.")
            continue
        book = notebook(chapter)
        for cell in (cell for cell in book.cells if cell.cell_type == "markdown"):
            cell.source = DOCS_LINK.sub(r"\1 (`\2` in the project)", cell.source)
            for at, other in enumerate(CHAPTERS, start=1):
                cell.source = cell.source.replace(f"]({other}.ipynb", f"]({at:02}_{other}.ipynb")
        jupytext.write(book, path)
        say(f"Wrote {path}")
