"""The files of a run. Each is replaced whole; `run.json`, written last, marks a finished run."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from minidl.callbacks.csv_logger import csv_cell
from minidl.support.files import PathLike, replacing
from minidl.workflow.evaluation import Evaluation

FORMAT_VERSION = 2


class RunFolder:
    """Where each file of a run is, whether or not it exists yet."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()
        self.record = self.path / "run.json"
        self.model = self.path / "model.keras"
        self.metrics = self.path / "metrics.json"
        self.predictions = self.path / "predictions.csv"
        self.split = self.path / "split.csv"
        self.labels = self.path / "labels.csv"
        self.evidence = self.path / "evidence.json"
        self.report = self.path / "report.html"
        self.plan = self.path / "plan.toml"
        self.evaluations = self.path / "evaluations"
        self.checkpoints = self.path / "checkpoints"
        self.state = self.checkpoints / "state.json"

    @property
    def results(self) -> list[Path]:
        """The files that training writes when it ends."""
        return [
            *(self.record, self.model, self.metrics, self.predictions),
            *(self.split, self.labels, self.evidence, self.report),
        ]

    def finished(self) -> dict[str, Any]:
        """The contents of `run.json`, or an error that says why there is no finished run here."""
        if self.record.is_file():
            return read_json(self.record)
        if self.state.is_file():
            raise ValueError(f"{self.path} was interrupted. Finish it with minidl train --resume.")
        raise FileNotFoundError(
            f"{self.path} is no run folder: it has no run.json. Give one that minidl train made."
        )

    def past_evaluations(self) -> list[dict[str, Any]]:
        """The record of each use of `minidl evaluate`, oldest first. Other files are ignored."""
        numbered = self.evaluations.glob("[0-9][0-9][0-9][0-9].json")
        return [read_json(path) for path in sorted(numbered) if _is_evaluation(path)]

    def split_rows(self) -> list[dict[str, str]]:
        """The rows of `split.csv`."""
        return read_csv(self.split, ["path", "label", "split", "group", "sha256"])


def _is_evaluation(path: Path) -> bool:
    """Whether minidl wrote this file. One that is damaged is known by the predictions beside it."""
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        table = path.with_suffix(".csv")
        return table.is_file() and b"path,label,predicted," in table.read_bytes()[:32]
    return isinstance(content, dict) and {"format_version", "model_sha256"} <= content.keys()


def write_text(path: Path, text: str, encoding: str = "utf-8") -> None:
    """Replace a file whole. A name that is not Unicode is spelled with escapes."""
    write_bytes(path, text.encode(encoding, "backslashreplace"))


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


def write_json(path: Path, content: dict[str, Any]) -> None:
    stamped = {"format_version": FORMAT_VERSION} | content
    write_text(path, json.dumps(stamped, indent=1, ensure_ascii=False) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    """A file that `write_json` wrote, in a format that this version knows."""
    try:
        content = json.loads(path.read_bytes())
        newer = content["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError, RecursionError):
        raise ValueError(
            f"{path} is damaged, or was not written by minidl. Restore it, or train again."
        ) from None
    if newer:
        raise ValueError(
            f"{path} has format version {content['format_version']}, and this minidl reads up to "
            f"{FORMAT_VERSION}. Upgrade minidl."
        )
    return content


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A CSV file in which no name becomes a formula. `read_csv` gives the names back."""
    write_bytes(path, csv_bytes(header, rows))


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(
        [f"'{cell}" if str(cell).startswith("'") else csv_cell(str(cell)) for cell in row]
        for row in (header, *rows)
    )
    # Excel reads accents correctly only after a byte-order mark, which other programs trip over.
    encoding = "utf-8" if text.getvalue().isascii() else "utf-8-sig"
    return text.getvalue().encode(encoding, "surrogateescape")


def read_csv(path: Path, columns: Sequence[str]) -> list[dict[str, str]]:
    """These columns of a file that `write_csv` wrote."""
    with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        try:
            return [{c: row[c].removeprefix("'") for c in columns} for row in csv.DictReader(file)]
        except (KeyError, AttributeError, csv.Error):
            raise ValueError(
                f"{path} no longer has the comma-separated columns {', '.join(columns)}. "
                "Restore it, or train again."
            ) from None


def write_predictions(path: Path, names: Sequence[str], evaluation: Evaluation) -> None:
    """One row an image: its label, the model's answer, and the probability of each class."""
    classes = evaluation.class_names
    header = ["path", "label", "predicted", "probability", "correct"]
    rows = (
        [name, classes[label], classes[scores.argmax()], f"{scores.max():.4f}", int(correct)]
        + [f"{score:.4f}" for score in scores]
        for name, label, scores, correct in zip(
            names, evaluation.labels, np.asarray(evaluation.scores), evaluation.correct, strict=True
        )
    )
    write_csv(path, header + [f"p({name})" for name in classes], rows)
