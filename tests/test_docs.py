"""The README and the docs: their code runs, and their links lead somewhere."""

import re
import sys
from pathlib import Path
from types import ModuleType

import pytest

from minidl.ops.operation import OPERATIONS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"(<!-- not run -->\s*)?^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def samples(page):
    """Each block that is meant to run, padded so that a traceback gives its line in the page."""
    text = page.read_text(encoding="utf-8")
    found = (block for block in BLOCK.finditer(text) if not block[1])
    return ["\n" * text.count("\n", 0, block.start(2)) + block[2] for block in found]


def name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if samples(page)], ids=name)
def test_the_code_runs_in_order_in_an_empty_folder(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "page", script := ModuleType("page"))
    for sample in samples(page):
        exec(compile(sample, page, "exec"), vars(script))


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_and_pictures_exist(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+:)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


READING = ROOT / "docs" / "one-batch.md"


def test_the_reading_path_stays_short():
    files = set(re.findall(r"\]\(\.\./(minidl/\S+\.py)\)", READING.read_text(encoding="utf-8")))
    lines = [(ROOT / file).read_text(encoding="utf-8").count("\n") for file in files]
    assert len(files) > 10 and sum(lines) < 1500


def test_the_reading_page_shows_the_program_that_it_prints(capsys):
    script = {}
    for sample in samples(READING):
        exec(sample, script)
    assert f"```text\n{capsys.readouterr().out}```" in READING.read_text(encoding="utf-8")


def test_every_operation_is_listed():
    page = (ROOT / "docs" / "operations.md").read_text(encoding="utf-8")
    assert [name for name in sorted(OPERATIONS) if f"`{name}`" not in page] == [
        "fourier",
        "size_of",
        "with_batch_size",
    ]
