"""`minidl train`: check, split, baseline, train, and report on validation."""

import hashlib
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from minidl.data import report_unreadable
from minidl.support.files import PathLike
from minidl.support.terminal import note
from minidl.support.text_tables import text_table
from minidl.support.words import counted
from minidl.workflow.audit.examining import check
from minidl.workflow.audit.findings import Audit
from minidl.workflow.commands.output import Results
from minidl.workflow.evaluation import table_of_classes
from minidl.workflow.finding.wording import trained_text
from minidl.workflow.recipes.backbones import EFFICIENTNET, backbone_for
from minidl.workflow.recipes.training import task_of, train_model
from minidl.workflow.run.checkpoints import Checkpoints
from minidl.workflow.run.claim import claimed
from minidl.workflow.run.division import Division, divide
from minidl.workflow.run.folder import RunFolder, read_json, write_json, write_text
from minidl.workflow.run.plan import Plan, read_plan
from minidl.workflow.run.results import write_results
from minidl.workflow.run.settings import PUBLISHED, Settings, by_epochs, command_line


def train(
    data: PathLike,
    out: PathLike | None = None,
    *,
    find: str | None = None,
    plan: PathLike | None = None,
    resume: bool = False,
    overwrite: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Train on class folders, a zip or a table of labels; write a run folder and return metrics.

    `options` are the fields of `Settings`. `plan` is a plan.toml; by default it is the one in
    `out`, if there is one. A resumed run keeps the options that it began with.
    With `find`, `data` is a YOLO export, and the model finds that class in whole frames.
    """
    data = Path(data).expanduser()
    with claimed(data, out, reuse=resume or overwrite) as run:
        if find is not None:
            from minidl.workflow.finding.runs import find_run  # it brings in Matplotlib

            options |= {name: one for name, one in [("plan", plan), ("resume", resume)] if one}
            _earlier_state(run, False, overwrite)
            return find_run(run, data, find, options) | {"run": str(run.path)}
        return _start(run, data, plan, resume, overwrite, options)


def _start(
    run: RunFolder,
    data: Path,
    plan: PathLike | None,
    resume: bool,
    overwrite: bool,
    options: dict[str, Any],
) -> dict[str, Any]:
    """Begin a run or find where it stopped, check the data, and train."""
    state = _earlier_state(run, resume, overwrite)
    settings = _resumed_settings(run, state, options) if state else _new_settings(options)
    if state and not run.state.exists():
        if Path(state["data"]).resolve() != data.resolve():
            raise ValueError(
                f"{run.path} is a finished run on {state['data']}. Name another --out."
            )
        note(f"{run.path} is finished already.")
        return read_json(run.metrics) | {"run": str(run.path)}
    plan_file = run.plan if plan is None else Path(plan).expanduser()
    intent = read_plan(plan_file) if plan is not None or run.plan.exists() else Plan()
    if not overwrite and run.plan.exists() and read_plan(run.plan) != intent and not state:
        raise FileExistsError(f"{run.plan} differs from {plan}. Pass --overwrite to replace it.")

    audit = check(
        data,
        weights=settings.weights,
        strict=True,
        model=settings.model if settings.pretrained else None,
        size=settings.size if settings.pretrained else None,
        classes=settings.classes,
        sessions=settings.group_by == "folder",
    )
    intent.check_rules(audit.folder.class_names, plan_file)
    fingerprint = hashlib.sha256(ascii([audit.names, audit.digests]).encode()).hexdigest()
    labels = audit.folder.labels.tolist()
    if state and (state["fingerprint"], state.get("labels", labels)) != (fingerprint, labels):
        raise ValueError(
            f"The images or labels in {data} are not those that {run.path} began with, so it "
            "cannot go on. Give the same data, or start again with --overwrite."
        )
    if not state:
        state = {"settings": asdict(settings), "fingerprint": fingerprint, "labels": labels}
        state |= _division(audit, settings, intent, run).as_state()
        state["baseline"] = _baseline(audit, settings, intent)
        _keep_plan(run, plan_file, data, audit)
        write_json(run.state, state)
    try:
        return _train(run, state, settings, audit, data)
    except (KeyboardInterrupt, OSError) as error:
        error.add_note(f"To go on: {command_line('train', data, '--out', run.path, '--resume')}")
        raise


def _new_settings(options: dict[str, Any]) -> Settings:
    """The `options`. If they name no model, but only the transfer model can follow them, that."""
    reason, weights = by_epochs(options), options.get("weights") or PUBLISHED
    if weights != PUBLISHED and backbone_for(str(weights)) is EFFICIENTNET:
        reason = "--weights"
    if "model" in options or not reason:
        return Settings(**options)
    settings = Settings(model="transfer", **options)
    note(f"Training --model transfer, since the default model cannot follow this {reason}.")
    return settings


def _resumed_settings(run: RunFolder, state: dict[str, Any], options: dict[str, Any]) -> Settings:
    began = Settings(**state["settings"])
    for name, value in asdict(replace(began, **options)).items():
        if value != getattr(began, name):
            raise ValueError(
                f"{run.path} began with {name}={getattr(began, name)!r}, so it cannot go on with "
                f"{value!r}. Leave that option out."
            )
    return began


def _earlier_state(run: RunFolder, resume: bool, overwrite: bool) -> dict[str, Any]:
    """What there is to resume, if anything. Refuses a folder whose contents would be lost."""
    if resume and overwrite:
        raise ValueError("Pass --resume to go on, or --overwrite to start again, but not both.")
    if overwrite:
        return {}
    if resume and (run.state.exists() or run.record.exists()):
        return read_json(run.state if run.state.exists() else run.record)
    if run.state.exists():
        raise FileExistsError(
            f"{run.path} was interrupted. Pass --resume to go on, or --overwrite to start again."
        )
    if taken := [
        path for path in (*run.results, *run.checkpoints.glob("*.keras")) if path.exists()
    ]:
        what = "a finished run" if run.record in taken else taken[0].name
        raise FileExistsError(
            f"{run.path} holds {what}. Name another --out, or pass --overwrite to replace it."
        )
    return {}


def _division(audit: Audit, settings: Settings, plan: Plan, run: RunFolder) -> Division:
    """The default model is cross-validated instead, unless the data has a validation split."""
    division, given = divide(audit, settings, plan, run), audit.folder.splits
    is_given = division.shares is None and given is not None and "validation" in given
    if settings.model != "features" or is_given:
        return division
    splits = np.where(division.splits == "validation", "train", division.splits)
    return replace(division, splits=splits)


def _baseline(audit: Audit, settings: Settings, plan: Plan) -> str:
    """What the baseline compares, which a resumed run must not choose again."""
    baseline = plan.baseline
    if baseline == "auto":
        baseline = "features" if settings.pretrained else "pixels"
    if baseline == "features" and audit.features is None:
        raise ValueError('A baseline on "features" needs the pretrained weights. Plan "pixels".')
    return baseline


def _keep_plan(run: RunFolder, source: Path, data: Path, audit: Audit) -> None:
    """Copy the user's plan into the run, comments and all, or start one for them."""
    if not source.exists():
        rules = dict.fromkeys(audit.folder.class_names, "")
        write_text(run.plan, replace(Plan(), name=data.resolve().stem, rules=rules).as_toml())
    elif not (run.plan.exists() and run.plan.samefile(source)):
        write_text(run.plan, source.read_text(encoding="utf-8-sig"))


def _train(
    run: RunFolder, state: dict[str, Any], settings: Settings, audit: Audit, data: Path
) -> dict[str, Any]:
    folder, division = audit.folder, Division.from_state(state)
    report_unreadable({folder.root / name: reason for name, reason in audit.unreadable.items()})
    for text in [
        *folder.remarks,
        *(f.text for f in audit.findings(division.splits) if f.kind != "unreadable"),
    ]:
        note(text)
    note(division.summary())
    checkpoints = Checkpoints(run, state)
    trained = train_model(audit, task_of(audit, division, settings), settings, checkpoints)
    trained.model.preprocessing |= folder.reading
    note("Writing the report.")
    metrics = write_results(run, state, data, audit, trained)
    checkpoints.clear()
    return metrics | {"run": str(run.path)}


def command(**options: Any) -> Results:
    """The validation scores beside the baselines, and what to do next."""
    metrics = train(**options)
    if "find" in metrics:
        yield metrics, trained_text(metrics)
        return
    scores, run = metrics["validation"], RunFolder(metrics["run"])
    rows = [
        [
            name,
            f"{one['accuracy']:.3f}",
            "{:.3f} to {:.3f}".format(*one["interval"]),
            f"{one['balanced_accuracy']:.3f}",
        ]
        for name, one in (metrics["baselines"] | {f"{metrics['model']} model": scores}).items()
    ]
    kind = "cross-validated" if metrics.get("cross_validated") else "validation"
    title = f"on {counted(scores['samples'], f'{kind} image')}"
    lines = [
        *metrics.get("caveats", {}).get("validation", ()),
        text_table([title, "accuracy", "95% interval", "balanced"], rows),
        "",
        table_of_classes(scores),
        "",
        "Likely cause: {cause}\nNext: {action}".format(**metrics["diagnosis"][0]),
        "",
        f"Model:  {run.model}\nReport: {run.report}",
    ]
    if doubtful := metrics.get("doubtful_labels"):
        lines.append(f"Labels: {run.labels}, starting with {counted(doubtful, 'doubtful one')}")
    yield metrics, "\n".join(lines)
