"""`minidl evaluate`: scoring a finished run, with every use on record."""

from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from minidl.data import report_unreadable, scan_folder
from minidl.data.splits import SPLITS
from minidl.saving import load_model
from minidl.support.arguments import one_of
from minidl.support.files import PathLike, writable_folder
from minidl.support.terminal import note
from minidl.workflow.audit.findings import file_digest, relative_names
from minidl.workflow.commands.output import Results
from minidl.workflow.commands.predict import read_and_predict
from minidl.workflow.evaluation import Evaluation, headline, table_of_classes
from minidl.workflow.reporting.pages import render_report, uses_of_test
from minidl.workflow.run.folder import RunFolder, read_json, write_json, write_predictions
from minidl.workflow.run.plan import read_plan


class _Sample(NamedTuple):
    path: Path
    name: str
    label: str
    group: str


def evaluate(run: PathLike, split: str = "test", data: PathLike | None = None) -> dict[str, Any]:
    """Score a split of the run's own data, or the class folders `data`. Returns the new record.

    If `data` is the run's own data in a new place, or has split folders, `split` of it is scored.
    """
    one_of("split", split, *SPLITS)
    folder = RunFolder(run)
    record, rows = folder.finished(), folder.split_rows()
    if folder.plan.exists():
        read_plan(folder.plan)  # a mistake in it must not cost a use of the test split
    if file_digest(folder.model) != record["model_sha256"]:
        raise ValueError(
            f"{folder.model} was changed after training, so its scores would not belong in this "
            "run's report. Restore it, or train again."
        )
    writable_folder(folder.evaluations)
    samples, scored_split = _samples(record, rows, split, data)
    classes = record["class_names"]
    if strangers := sorted({sample.label for sample in samples} - set(classes)):
        raise ValueError(
            f"The model was not trained on the class {strangers[0]!r}. Its classes are "
            f"{', '.join(map(repr, classes))}. Check the folder's spelling."
        )

    results = list(read_and_predict(load_model(folder.model), [sample.path for sample in samples]))
    pairs = list(zip(samples, results, strict=True))
    unreadable = {sample.path: result for sample, result in pairs if isinstance(result, str)}
    report_unreadable(unreadable)
    if not (samples := [sample for sample in samples if sample.path not in unreadable]):
        raise ValueError(f"None of the images in {data} can be read.")
    evaluation = Evaluation(
        [classes.index(sample.label) for sample in samples],
        np.array([result for result in results if not isinstance(result, str)]),
        classes,
        [sample.group for sample in samples],
    )
    digests = [file_digest(sample.path) for sample in samples]
    known = {name: {row["sha256"] for row in rows if row["split"] == name} for name in SPLITS}
    # A test image with a copy in validation is on show anyway, and is no reason to count a use.
    secret = (
        known["test"]
        if scored_split == "test"
        else known["test"] - known["validation"] - known["train"]
    )
    result = {
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "data": None if data is None else Path(data).resolve().name,
        "split": scored_split,
        "model_sha256": record["model_sha256"],
        "test_images": sum(digest in secret for digest in digests),
        "training_images": sum(digest in known["train"] for digest in digests),
        "unreadable": len(unreadable),
        **evaluation.as_dict(),
    }
    file = _put_on_record(folder, result)
    write_predictions(file.with_suffix(".csv"), [sample.name for sample in samples], evaluation)
    uses = {"test_evaluations": uses_of_test(folder.past_evaluations())}
    own_test = {"test": evaluation.as_dict()} if set(digests) == known["test"] else {}
    write_json(folder.metrics, read_json(folder.metrics) | uses | own_test)
    render_report(folder, record)
    return result | uses | {"predictions": str(file.with_suffix(".csv"))}


def _samples(
    record: dict[str, Any], rows: list[dict[str, str]], split: str, data: PathLike | None
) -> tuple[list[_Sample], str | None]:
    """The images to score, and the name of their split if they are one."""
    if data is None and not Path(record["data"]).exists():
        raise FileNotFoundError(
            f"The data is no longer at {record['data']}. Give its place with --data."
        )
    source, classes = record["data"] if data is None else data, record["settings"].get("classes")
    found = scan_folder(source, classes, strict=False, sessions=True)
    paths = dict(zip(relative_names(found), found.paths, strict=True))
    own = [row for row in rows if row["split"] == split]

    def unchanged(row: dict[str, str]) -> bool:
        return row["path"] in paths and file_digest(paths[row["path"]]) == row["sha256"]

    if data is None or (len(paths) == record["files"] and all(map(unchanged, rows))):
        if not own:
            raise ValueError(f"This run has no {split} split. Score other images with --data.")
        if lost := [row["path"] for row in own if not unchanged(row)]:
            raise ValueError(
                f"{len(lost)} {split} image(s) were changed or moved after training, such as "
                f"{lost[0]}. Put them back, or train again."
            )
        return [_Sample(paths[r["path"]], r["path"], r["label"], r["group"]) for r in own], split
    for remark in [found.layout, *found.remarks]:
        note(remark)
    splits = [split] * len(paths) if found.splits is None else found.splits
    samples = [
        _Sample(path, name, found.class_names[label], file_digest(path))
        for (name, path), label, part in zip(paths.items(), found.labels, splits, strict=True)
        if part == split
    ]
    if not samples:
        raise ValueError(f"{data} has split folders, but no {split} images. Choose with --split.")
    return samples, None if found.splits is None else split


def _put_on_record(run: RunFolder, result: dict[str, Any]) -> Path:
    """Write under the first free number, claimed by its CSV file so that no other takes it."""
    for number in count(1):
        file = run.evaluations / f"{number:04}.json"
        try:
            file.with_suffix(".csv").touch(exist_ok=False)
        except FileExistsError:
            continue
        if not file.exists():
            break
    write_json(file, result)
    return file


def command(**options: Any) -> Results:
    """The scores, and how often the test split has been used."""
    result = evaluate(**options)
    name = ", ".join(filter(None, [result["data"], result["split"]]))
    lines = [f"{name}: {headline(result)}", "", table_of_classes(result), ""]
    if result["training_images"]:
        lines.append(
            f"{result['training_images']} of these are training images, which flatters the score."
        )
    lines.append(f"The test split has been scored {result['test_evaluations']} time(s).")
    lines.append(f"Predictions: {result['predictions']}")
    yield result, "\n".join(lines)
