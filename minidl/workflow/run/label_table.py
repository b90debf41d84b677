"""`labels.csv`: every image with its label, the doubtful ones first, for the user to correct."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from minidl.data.related.dividing import LEFT_OUT
from minidl.data.zips import lasting_path
from minidl.support.terminal import note
from minidl.workflow.audit.findings import Audit, file_digest
from minidl.workflow.reporting.doubts import Doubts
from minidl.workflow.run.division import Division
from minidl.workflow.run.folder import RunFolder, csv_bytes, read_json

COLUMNS = ["path", "label", "looks_like", "doubt", "split", "group"]


def label_table(
    run: RunFolder, audit: Audit, division: Division, doubts: Doubts, sessions: list[str] | None
) -> bytes:
    """The new table, once any corrections in the run's old one are safe."""
    fresh = csv_bytes(
        COLUMNS + ["session"] * bool(sessions), _rows(audit, division, doubts, sessions)
    )
    _keep_corrections(run, fresh)
    return fresh


def _rows(
    audit: Audit, division: Division, doubts: Doubts, sessions: list[str] | None
) -> Iterator[list[object]]:
    """The table's rows. `doubt` is the probability of the other classes; test images have none."""
    folder, splits = audit.folder, division.splits
    if folder.splits is not None:  # what was left out of a given split is judged again next time
        splits = np.where(splits == LEFT_OUT, folder.splits, splits)

    def row(at: int, looks_like: str = "", doubt: str = "") -> list[object]:
        path, label = lasting_path(folder.paths[at]), folder.class_names[folder.labels[at]]
        session = [sessions[at]] if sessions else []
        return [path, label, looks_like, doubt, splits[at], division.groups[at], *session]

    for at, scores, doubted in zip(doubts.rows, doubts.probabilities, doubts.doubted, strict=True):
        other = folder.class_names[scores.argmax()] if doubted else ""
        yield row(at, other, f"{1 - scores[folder.labels[at]]:.3f}")
    yield from map(row, np.setdiff1d(np.arange(len(splits)), doubts.rows))


def _keep_corrections(run: RunFolder, fresh: bytes) -> None:
    """Copy an earlier run's table aside if the user has changed it, since it is to be replaced."""
    written = read_json(run.record).get("labels_sha256") if run.record.exists() else None
    if not run.labels.exists() or file_digest(run.labels) == written:
        return
    if (content := run.labels.read_bytes()) != fresh:
        names = (run.path / f"labels-edited-{number}.csv" for number in count(1))
        copy = next(name for name in names if not name.exists() or name.read_bytes() == content)
        copy.write_bytes(content)
        note(f"Your changes to {run.labels.name} are kept in {copy}.")
