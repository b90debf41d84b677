"""Writing a trained model, its scores and the evidence behind them into the run folder."""

from pathlib import Path
from typing import Any

import numpy as np

from minidl.support.version import __version__
from minidl.training.model import Model
from minidl.workflow.audit.findings import Audit, file_digest
from minidl.workflow.curves import read_curves
from minidl.workflow.evaluation import Evaluation
from minidl.workflow.plots import plot_confusion, plot_curves
from minidl.workflow.reporting import causes, examples
from minidl.workflow.reporting.pages import data_url, render_report, uses_of_test
from minidl.workflow.run.folder import RunFolder, write_csv, write_json, write_predictions
from minidl.workflow.run.settings import Settings, command_line


def write_results(
    run: RunFolder,
    state: dict[str, Any],
    data: Path,
    audit: Audit,
    model: Model,
    images: np.ndarray,
    scores: dict[str, Evaluation],
) -> dict[str, Any]:
    """Finish a run, and return its metrics. `scores` has "majority", "prototype" and "model"."""
    splits, names, classes = np.array(state["splits"]), audit.names, audit.folder.class_names
    evidence = _evidence(state, audit, model, images, scores)
    settings = Settings(**state["settings"])
    metrics = {
        "model": settings.model,
        "validation": scores["model"].as_dict(),
        "baselines": {name: scores[name].as_dict() for name in ("majority", "prototype")},
        "history": state.get("history", {}),
        "head_epochs": state.get("head_epochs", 0),
        "kept_epoch": state.get("kept"),
        "diagnosis": evidence.pop("diagnosis"),
        "test_evaluations": uses_of_test(run.past_evaluations()),
    }

    run.record.unlink(missing_ok=True)  # until it is back, the files may be of two different runs
    model.save(run.model)
    labels = [classes[label] for label in audit.folder.labels]
    rows = zip(names, labels, splits, state["groups"], audit.digests, strict=True)
    write_csv(run.split, ["path", "label", "split", "group", "sha256"], rows)
    write_predictions(run.predictions, np.array(names)[splits == "validation"], scores["model"])
    write_json(run.metrics, metrics)
    write_json(run.evidence, evidence)
    again = Path(f"{run.path.resolve().name}-again")
    record = {
        "minidl_version": __version__,
        "data": str(data.resolve()),
        "command": command_line(
            "train", data, "--out", again, "--plan", run.plan, *settings.arguments()
        ),
        "files": len(names) + len(audit.unreadable),
        "class_names": classes,
        "image_size": images.shape[1],
        "model_sha256": file_digest(run.model),
        **{key: state[key] for key in ("settings", "shares", "baseline", "fingerprint")},
    }
    render_report(run, record)
    write_json(run.record, record)
    return metrics


def _evidence(
    state: dict[str, Any],
    audit: Audit,
    model: Model,
    images: np.ndarray,
    scores: dict[str, Evaluation],
) -> dict[str, Any]:
    """All that the report shows beyond the scores, so that it can be redrawn without the photos."""
    splits, groups = np.array(state["splits"]), np.array(state["groups"])
    history = state.get("history")
    rows, evaluation = np.flatnonzero(splits == "validation"), scores["model"]
    found = examples.illustrated(audit, splits)
    doubtful = examples.doubtful_labels(audit, splits, groups, evaluation)
    reading = read_curves(history, scores["majority"].accuracy) if history else None
    measures = {key: values[rows] for key, values in audit.measures.items()}
    kind = state["settings"]["model"]
    diagnoses = [
        *causes.doubts_about_the_score(found, evaluation, audit.leaked(splits)[rows]),
        *causes.causes_of_errors(kind, scores, reading, doubtful, measures, found),
    ]
    summary: list[str] = []
    model.summary(summary.append)
    figures = {"confusion": plot_confusion(evaluation)}
    if history:
        tuned = state["last"] > state["head_epochs"]
        figures["curves"] = plot_curves(history, state["head_epochs"] if tuned else None)
    sizes = np.bincount(groups)
    return {
        "audit": found,
        "grouped": {"images": int(sizes[sizes > 1].sum()), "groups": int((sizes > 1).sum())},
        "summary": "\n".join(summary),
        "reading": reading and reading.text,
        "figures": {name: data_url(plot.png(), "png") for name, plot in figures.items()},
        "answers": examples.answers(audit, model, images, rows, evaluation),
        "doubtful": doubtful,
        "diagnosis": [one._asdict() for one in diagnoses[:3]],
    }
