"""Writing a trained model, its scores and the evidence behind them into the run folder."""

from pathlib import Path
from typing import Any

import numpy as np

from minidl.support.version import __version__
from minidl.workflow.audit.findings import Audit, file_digest
from minidl.workflow.recipes.training import Trained
from minidl.workflow.reporting.doubts import rank_doubts
from minidl.workflow.reporting.evidence import gather_evidence
from minidl.workflow.reporting.pages import render_report, uses_of_test
from minidl.workflow.run.claim import new_results
from minidl.workflow.run.division import Division
from minidl.workflow.run.folder import (
    RunFolder,
    write_bytes,
    write_csv,
    write_json,
    write_predictions,
)
from minidl.workflow.run.label_table import label_table
from minidl.workflow.run.settings import Settings, command_line


def write_results(
    run: RunFolder, state: dict[str, Any], data: Path, audit: Audit, trained: Trained
) -> dict[str, Any]:
    """Finish a run, and return its metrics."""
    names, classes = audit.names, audit.folder.class_names
    settings, division = Settings(**state["settings"]), Division.from_state(state)
    task, scores = trained.task, trained.scores
    doubts = rank_doubts(*trained.held_out, task.labels, task.groups)
    evidence = gather_evidence(state, audit, trained, doubts)
    metrics = {
        "model": settings.model,
        "validation": scores["model"].as_dict(),
        "cross_validated": task.cross_validated,
        "baselines": {name: scores[name].as_dict() for name in ("majority", "prototype")},
        "head": trained.head,
        "history": state.get("history", {}),
        "head_epochs": state.get("head_epochs", 0),
        "kept_epoch": state.get("kept"),
        "learning_rate": state.get("learning_rate"),
        "doubtful_labels": doubts.listed,
        "caveats": division.caveats,
        "diagnosis": evidence.pop("diagnosis"),
        "test_evaluations": uses_of_test(run.past_evaluations()),
    }

    table = label_table(run, audit, division, doubts, audit.folder.session_names(settings.group_by))
    with new_results(run) as new:
        trained.model.save(new.model)
        labels = [classes[label] for label in task.labels]
        rows = zip(names, labels, division.splits, division.groups, audit.digests, strict=True)
        write_csv(new.split, ["path", "label", "split", "group", "sha256"], rows)
        write_bytes(new.labels, table)
        write_predictions(new.predictions, np.array(names)[task.validation], scores["model"])
        write_json(new.metrics, metrics)
        write_json(new.evidence, evidence)
        again = Path(f"{run.path.resolve().name}-again")
        record = {
            "minidl_version": __version__,
            "data": str(data.resolve()),
            "command": command_line(
                "train", data, "--out", again, "--plan", run.plan, *settings.arguments()
            ),
            "files": len(names) + len(audit.unreadable),
            "class_names": classes,
            "image_size": trained.side,
            "backbone": audit.features and audit.features.extractor.backbone.name,
            "model_sha256": file_digest(new.model),
            "labels_sha256": file_digest(new.labels),
            **{key: state[key] for key in ("settings", "shares", "baseline", "fingerprint")},
        }
        render_report(new, record)
        write_json(new.record, record)
    return metrics
