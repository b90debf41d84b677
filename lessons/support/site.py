"""The docs and the chapters as one site, which needs no network. Its settings are docs/conf.py."""

import os
import re
import shutil
import tempfile
import time
from pathlib import Path

import nbformat
from nbclient import execute
from sphinx.cmd.build import build_main
from traitlets.config import Config

from lessons.support.contents import CHAPTERS, FOLDER
from lessons.support.notebooks import link_to_notebooks, notebook
from minidl.support.files import writable_folder
from minidl.support.terminal import note, say

ROOT = FOLDER.parent
LINKED = ("docs", "lessons", "minidl", "parity", "tests")  # a page may link to any of their files
LINK = re.compile(r"\[([^]]+)\]\(([\w./-]+)\)")


def build_site(folder: Path) -> None:
    """Run each chapter's notebook once, and make the pages. A broken link is an error."""
    if not (ROOT / "docs" / "conf.py").exists():
        raise FileNotFoundError(f"{ROOT} has no docs/. Build the site in a clone of the project.")
    writable_folder(folder)
    with tempfile.TemporaryDirectory() as scratch:
        pages = Path(scratch, "pages")
        gather_pages(pages)
        for chapter in CHAPTERS:
            run_notebook(chapter, pages / "lessons" / f"{chapter}.ipynb")
        render(pages, folder)
    say(f"Open {folder / 'index.html'}")


def gather_pages(pages: Path) -> None:
    """Copy the project's text in its own layout, so that the links of a code host hold here too."""
    for part in LINKED:
        shutil.copytree(ROOT / part, pages / part, ignore=shutil.ignore_patterns("__pycache__"))
    for file in (*ROOT.glob("*.md"), ROOT / "pyproject.toml"):
        shutil.copy(file, pages)
    for page in pages.rglob("*.md"):
        page.write_text(_with_links_for_the_site(page), "utf-8")
    front = (pages / "README.md").read_text("utf-8")
    for caption, names in _sidebar(front).items():
        front += "\n".join(["\n```{toctree}", ":hidden:", f":caption: {caption}\n"])
        front += "\n".join(["", *names, "```\n"])
    (pages / "README.md").rename(pages / "index.md").write_text(front, "utf-8")


def _sidebar(readme: str) -> dict[str, list[str]]:
    """The pages as the README's last tables group them, with the chapters after the course's."""
    tables = readme.partition("## Documentation")[2].strip().split("\n\n")
    groups = {
        table.split("|")[1].strip(): re.findall(r"\]\((.+?)\.md\)", table) for table in tables
    }
    course = next(iter(groups.values()))
    course[1:1] = [f"lessons/{name}" for name in CHAPTERS]
    return groups


def _with_links_for_the_site(page: Path) -> str:
    """Here a chapter is a notebook, the README is the index, and a folder has no page."""
    text = re.sub(r"(\]\([./]*)README\.md", r"\1index.md", page.read_text("utf-8"))
    return LINK.sub(
        lambda link: link[1] if (page.parent / link[2]).is_dir() else link[0],
        link_to_notebooks(text),
    )


def run_notebook(chapter: str, path: Path) -> None:
    began = time.perf_counter()
    with tempfile.TemporaryDirectory() as empty:
        # Where it can, the kernel talks through files in that private folder, and opens no port.
        private = {"transport": "ipc", "ip": str(Path(empty, "kernel"))}
        config = Config(KernelManager=private if os.name == "posix" else {})
        nbformat.write(execute(notebook(chapter), cwd=empty, timeout=600, config=config), path)
    note(f"Ran {chapter} in {time.perf_counter() - began:.0f} s")


def render(pages: Path, folder: Path) -> None:
    html = pages.with_name("html")  # beside which Sphinx leaves files of its own
    places = ["-c", ROOT / "docs", "-d", pages.with_name("doctrees"), pages, html]
    if build_main(["--quiet", "--fail-on-warning", *map(str, places)]):
        raise ValueError("The site has the faults that are listed above.")
    shutil.copytree(html, folder, dirs_exist_ok=True)
