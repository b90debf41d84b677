"""`minidl evaluate`: scoring a finished run, with every use on record."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from minidl.data import report_unreadable
from minidl.data.splits import SPLITS
from minidl.saving import load_model
from minidl.support.arguments import one_of
from minidl.support.files import PathLike, writable_folder
from minidl.support.words import counted
from minidl.training.model import Model
from minidl.workflow.audit.findings import file_digest
from minidl.workflow.commands.output import Results
from minidl.workflow.commands.predict import open_model, read_and_predict
from minidl.workflow.evaluation import Evaluation, headline, table_of_classes
from minidl.workflow.finding.evaluating import score_finder
from minidl.workflow.finding.wording import score_text
from minidl.workflow.reporting.pages import render_report, uses_of_test
from minidl.workflow.run.bare_model import NO_RECORD, labelled_images
from minidl.workflow.run.folder import RunFolder, read_json, write_json, write_predictions
from minidl.workflow.run.plan import read_plan
from minidl.workflow.run.samples import Sample, choose_samples


def evaluate(
    run: PathLike, split: str | None = None, data: PathLike | None = None
) -> dict[str, Any]:
    """Score a split of the run's own data, or the class folders `data`. Returns the new record.

    If `data` is the run's own data in a new place, or has split folders, `split` of it is scored:
    by default, test. Of other data, the images that are related to a training image are left out.
    A folder that holds only a script's `model.keras`, such as a lesson's, is scored with no record.
    """
    one_of("split", split, *SPLITS, None)
    folder = RunFolder(run)
    if folder.model.is_file() and not (folder.record.exists() or folder.checkpoints.exists()):
        return _without_record(folder, split, data)
    record = folder.finished()
    if folder.plan.exists():
        read_plan(folder.plan)  # a mistake in it must not cost a use of the test split
    if file_digest(folder.model) != record["model_sha256"]:
        raise ValueError(
            f"{folder.model} was changed after training, so its scores would not belong in this "
            "run's report. Restore it, or train again."
        )
    metrics = read_json(folder.metrics)
    if (split, data) == ("validation", None) and metrics.get("cross_validated"):
        return _cross_validation(folder, metrics)
    writable_folder(folder.evaluations)
    if "find" in record:
        return _recorded(folder, record, data, *score_finder(folder, record, split, data))
    chosen, classes = choose_samples(folder, record, split, data), record["class_names"]
    samples, evaluation = _score(load_model(folder.model), chosen.samples, classes)
    unreadable = len(chosen.samples) - len(samples)
    result = {
        "split": chosen.split,
        "test_images": chosen.test_images,
        "training_images": chosen.training_images,
        "caveats": chosen.caveats,
        "unreadable": unreadable,
        **evaluation.as_dict(),
    }
    own_test = {"test": evaluation.as_dict()} if chosen.is_own_test and not unreadable else {}
    write = partial(write_predictions, names=[one.name for one in samples], evaluation=evaluation)
    return _recorded(folder, record, data, result, write, own_test)


def _recorded(
    folder: RunFolder,
    record: dict[str, Any],
    data: PathLike | None,
    scored: dict[str, Any],
    write_table: Callable[[Path], None],
    own_test: dict[str, Any],
) -> dict[str, Any]:
    """Put an evaluation on record, with its table of answers, and draw the report again."""
    result = {
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "data": None if data is None else Path(data).resolve().name,
        "model_sha256": record["model_sha256"],
        **scored,
    }
    file = _put_on_record(folder, result)
    write_table(file.with_suffix(".csv"))
    uses = {"test_evaluations": uses_of_test(folder.past_evaluations())}
    write_json(folder.metrics, read_json(folder.metrics) | uses | own_test)
    render_report(folder, record)
    return result | uses | {"predictions": str(file.with_suffix(".csv"))}


def _score(
    model: Model, samples: list[Sample], classes: list[str]
) -> tuple[list[Sample], Evaluation]:
    """The samples that can be read, and the model's scores on them."""
    results = list(read_and_predict(model, [sample.path for sample in samples]))
    pairs = list(zip(samples, results, strict=True))
    unreadable = {sample.path: result for sample, result in pairs if isinstance(result, str)}
    report_unreadable(unreadable)
    if not (samples := [sample for sample in samples if sample.path not in unreadable]):
        raise ValueError("None of the images to score can be read.")
    evaluation = Evaluation(
        [classes.index(sample.label) for sample in samples],
        np.array([result for result in results if not isinstance(result, str)]),
        classes,
        [sample.group for sample in samples],
    )
    return samples, evaluation


def _without_record(run: RunFolder, split: str | None, data: PathLike | None) -> dict[str, Any]:
    model = open_model(run.model)
    if not (classes := model.class_names):
        raise ValueError(f"{run.model} does not name its classes. Set class_names, and save again.")
    chosen, split = labelled_images(run.path, classes, split, data)
    samples, evaluation = _score(model, chosen, classes)
    return {
        "data": None if data is None else Path(data).resolve().name,
        "split": split,
        "caveats": [NO_RECORD],
        "unreadable": len(chosen) - len(samples),
        **evaluation.as_dict(),
    }


def _cross_validation(run: RunFolder, metrics: dict[str, Any]) -> dict[str, Any]:
    """The saved model has trained on these images, so the answers are those that training kept."""
    caveat = "These are the cross-validated answers from training, and nothing is scored anew."
    return metrics["validation"] | {
        "data": None,
        "split": "validation",
        "test_images": 0,
        "training_images": 0,
        "caveats": [caveat, *metrics["caveats"].get("validation", ())],
        "test_evaluations": metrics["test_evaluations"],
        "predictions": str(run.predictions),
    }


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
    if "find" in result:
        scores = score_text(result, result["find"])
    else:
        scores = f"{headline(result)}\n\n{table_of_classes(result)}"
    lines = [*result["caveats"], f"{name}: {scores}", ""]
    if "predictions" in result:
        lines.append(
            f"The test split has been scored {counted(result['test_evaluations'], 'time')}."
        )
        lines.append(f"Predictions: {result['predictions']}")
    yield result, "\n".join(lines).rstrip()
