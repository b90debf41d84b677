"""`minidl train`: check, split, baseline, train, and report on validation."""

import hashlib
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from minidl.data import read_images, report_unreadable
from minidl.saving import load_model
from minidl.support.files import PathLike, writable_folder
from minidl.support.seeding import set_random_seed
from minidl.support.terminal import note
from minidl.support.text_tables import text_table
from minidl.training.model import Model
from minidl.workflow.audit.findings import Audit, check
from minidl.workflow.commands.output import Results
from minidl.workflow.evaluation import table_of_classes
from minidl.workflow.prototype import PrototypeClassifier
from minidl.workflow.recipes import networks
from minidl.workflow.recipes.features import for_prototypes, pretrained_base
from minidl.workflow.recipes.fitting import Task
from minidl.workflow.run.checkpoints import Checkpoints
from minidl.workflow.run.division import Division, divide
from minidl.workflow.run.folder import RunFolder, read_json, write_json, write_text
from minidl.workflow.run.plan import Plan, read_plan
from minidl.workflow.run.results import write_results
from minidl.workflow.run.settings import Settings, command_line

PROTOTYPE_SIZE, CNN_SIZE = 32, 64  # at most; smaller images keep their size


def train(
    data: PathLike,
    out: PathLike | None = None,
    *,
    plan: PathLike | None = None,
    resume: bool = False,
    overwrite: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Train on class folders, or a zip of them, and write a run folder. Returns its metrics.

    `options` are the fields of `Settings`. `plan` is a plan.toml; by default it is the one in
    `out`, if there is one. A resumed run keeps the options that it began with.
    """
    data = Path(data).expanduser()
    run = RunFolder(out if out is not None else _default_folder(data, reuse=resume or overwrite))
    state = _earlier_state(run, data, resume, overwrite)
    settings = Settings(**(state["settings"] if state else {}) | options)
    if state and (changed := [k for k, v in asdict(settings).items() if v != state["settings"][k]]):
        raise ValueError(
            f"{run.path} began with {changed[0]}={state['settings'][changed[0]]!r}, so it cannot "
            f"go on with {getattr(settings, changed[0])!r}. Leave that option out."
        )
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
    writable_folder(run.path)

    audit = check(
        data, weights=settings.weights, strict=True, needs_base=settings.model == "transfer"
    )
    intent.check_rules(audit.folder.class_names, plan_file)
    fingerprint = hashlib.sha256(ascii([audit.names, audit.digests]).encode()).hexdigest()
    if state and state["fingerprint"] != fingerprint:
        raise ValueError(
            f"The images in {data} are not those that {run.path} began with, so it cannot go on. "
            "Give the same data, or start again with --overwrite."
        )
    if not state:
        _earlier_state(run, data, False, overwrite)  # another run may have begun here meanwhile
        state = {"settings": asdict(settings), "fingerprint": fingerprint}
        state |= divide(audit, settings, intent, run).as_state()
        state["baseline"] = _baseline(audit, settings, intent)
        _keep_plan(run, plan_file, data, audit)
        write_json(run.state, state)
    try:
        return _train(run, state, settings, audit, data)
    except (KeyboardInterrupt, OSError) as error:
        error.add_note(f"To go on: {command_line('train', data, '--out', run.path, '--resume')}")
        raise


def _default_folder(data: Path, reuse: bool) -> Path:
    """The first free one of runs/NAME, runs/NAME-2..., or with `reuse` the last one taken."""
    name = data.resolve().name.removesuffix(".zip")
    previous = None
    for number in count(1):
        folder = Path("runs", name if number == 1 else f"{name}-{number}")
        if not any(folder.glob("*")):
            break
        previous = folder
    return previous if reuse and previous else folder


def _earlier_state(run: RunFolder, data: Path, resume: bool, overwrite: bool) -> dict[str, Any]:
    """What there is to resume, if anything. Refuses a folder whose contents would be lost."""
    if resume and overwrite:
        raise ValueError("Pass --resume to go on, or --overwrite to start again, but not both.")
    if not data.exists():
        raise FileNotFoundError(f"{data} does not exist. Give a folder of images, or a zip of one.")
    if run.path.resolve().is_relative_to(data.resolve()):
        raise ValueError(
            f"The run folder {run.path} is inside the data, where it would be taken for a class. "
            "Name an --out elsewhere."
        )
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


def _baseline(audit: Audit, settings: Settings, plan: Plan) -> str:
    """What the baseline compares, which a resumed run must not choose again."""
    baseline = plan.baseline
    if baseline == "auto":
        baseline = "features" if settings.model == "transfer" else "pixels"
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
    rows = division.rows("train"), division.rows("validation")
    task = Task(folder.labels, folder.class_names, *rows, division.groups, settings.seed)

    on_features = audit.features if state["baseline"] == "features" else None
    x = (
        for_prototypes(on_features.subject)
        if on_features
        else _images(audit, _size(audit, PROTOTYPE_SIZE))
    )
    nearest = PrototypeClassifier(x[task.train], task.labels[task.train])
    commonest = np.bincount(task.labels[task.train]).argmax()
    scores = {
        "majority": task.score(np.full(len(task.validation), commonest)),
        "prototype": task.score(-nearest.distances(x[task.validation])),
    }
    note(f"Prototype baseline, on {state['baseline']}: {scores['prototype'].headline()}.")

    largest = {"cnn": CNN_SIZE, "prototype": PROTOTYPE_SIZE}.get(settings.model)
    size = settings.size or (_size(audit, largest) if largest else audit.images.shape[1])
    images, checkpoints = _images(audit, size), Checkpoints(run, state)
    set_random_seed(settings.seed)
    if settings.model == "prototype":
        model = networks.prototype_model(images[task.train], task.labels[task.train])
    else:
        model = _fitted(checkpoints, settings, audit, images, task)
    model = networks.for_use(model)
    model.class_names = task.class_names
    scores["model"] = task.score(task.predict(model, images))

    note("Writing the report.")
    metrics = write_results(run, state, data, audit, model, images, scores)
    checkpoints.clear()
    return metrics | {"run": str(run.path)}


def _size(audit: Audit, largest: int) -> int:
    return int(np.clip(np.median(audit.shapes.max(axis=1)), 8, largest))


def _images(audit: Audit, size: int) -> np.ndarray:
    """The photos at `size`, read from their files just as `predict` will read them."""
    if size == audit.images.shape[1]:
        return audit.images
    loaded = read_images(audit.folder.paths, size)
    for path, reason in loaded.unreadable.items():
        raise OSError(f"{path} changed after it was checked: {reason}.")
    return loaded.images


def _fitted(
    checkpoints: Checkpoints, settings: Settings, audit: Audit, images: np.ndarray, task: Task
) -> Model:
    """Run the epochs that are still to do, and return the model of the epoch that is kept."""
    state = checkpoints.state
    if "last" in state:
        note(f"Resuming after epoch {state['last']}.")
        model = load_model(checkpoints.file("last"))
    else:
        model, head_history = _new_model(settings, audit, images, task)
        model.class_names = task.class_names
        checkpoints.begin(model, head_history)
    schedule = task.schedule(settings.model)
    if settings.epochs is not None:
        schedule = replace(schedule, epochs=settings.epochs)
    if (done := state["last"] - state["head_epochs"]) < schedule.epochs:
        note("Fine-tuning the top of the base." if state["head_epochs"] else "Training.")
        task.fit(model, images, schedule, checkpoints, initial_epoch=done)
    return model if state["kept"] == state["last"] else load_model(checkpoints.file("kept"))


def _new_model(
    settings: Settings, audit: Audit, images: np.ndarray, task: Task
) -> tuple[Model, dict[str, list[float]]]:
    size, base, x = images.shape[1], None, images
    if settings.model == "transfer":
        base = pretrained_base(size, str(settings.weights))
        x = (
            audit.features.subject
            if audit.features and images is audit.images
            else base.predict(images)
        )
    flip = settings.flip
    if flip is None:
        flip = not networks.mirroring_matters(x, images, task, base)
        if not flip:
            note("Mirroring seems to change the class, so training images are not mirrored.")
    if base is None:
        return networks.cnn_model(size, task, flip), {}
    model, history = networks.transfer_model(base, x, task, flip)
    note(f"Head on the frozen features: accuracy {history['val_accuracy'][-1]:.3f}.")
    return model, history


def command(**options: Any) -> Results:
    """The validation scores beside the baselines, and what to do next."""
    metrics = train(**options)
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
    lines = [
        text_table(
            [f"on {scores['samples']} validation images", "accuracy", "95% interval", "balanced"],
            rows,
        ),
        "",
        table_of_classes(scores),
        "",
        "Likely cause: {cause}\nNext: {action}".format(**metrics["diagnosis"][0]),
        "",
        f"Model:  {run.model}\nReport: {run.report}",
    ]
    yield metrics, "\n".join(lines)
