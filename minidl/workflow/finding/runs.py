"""`minidl train --find`: splitting an export, training a finder, and writing its run folder."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from minidl.data import read_image
from minidl.data.loading import for_each_file, unreadable_remarks
from minidl.data.splits import SPLITS
from minidl.data.yolo.scenes import Scene, divide_scenes, read_scenes
from minidl.support.terminal import note
from minidl.support.version import __version__
from minidl.workflow.audit.findings import file_digest
from minidl.workflow.evaluation import Evaluation
from minidl.workflow.finding.finder import LEAST, Finder
from minidl.workflow.finding.pictures import gather_pictures
from minidl.workflow.finding.scoring import Scores, Searched, centres, widths
from minidl.workflow.finding.training import EPOCHS, train_finder
from minidl.workflow.reporting.pages import render_report, uses_of_test
from minidl.workflow.run.claim import new_results
from minidl.workflow.run.folder import RunFolder, write_csv, write_json
from minidl.workflow.run.settings import Settings, command_line

_OPTIONS = ("seed", "group_by", "epochs")
_WIDEST_RANGE = 3  # large objects over small ones, from which the range is reported


def find_run(run: RunFolder, data: Path, name: str, options: dict[str, Any]) -> dict[str, Any]:
    """Train a finder for the class `name` of the YOLO export `data`, and return its metrics."""
    if others := [key for key in options if key not in _OPTIONS]:
        raise ValueError(
            f"--find takes no --{others[0].replace('_', '-')}. Its options are --out, --overwrite, "
            "--seed, --group-by and --epochs."
        )
    settings = Settings("cnn", **options)
    scenes, remarks = readable_scenes(data, name)
    divided, reasons = divide_scenes(scenes, settings.group_by, settings.seed)
    rows = {split: np.flatnonzero(divided.splits == split) for split in SPLITS}
    parts = {split: [scenes[row] for row in rows[split]] for split in SPLITS}
    counts = {
        split: {
            "frames": len(part),
            "groups": len(set(divided.groups[rows[split]])),
            "objects": sum(len(scene.targets) for scene in part),
        }
        for split, part in parts.items()
        if part
    }
    for split in ("train", "validation"):
        if not counts.get(split, {}).get("objects"):
            raise ValueError(
                f"No {split} frame of {data} has a box of class {name!r}. Add some, or split "
                "afresh with --group-by."
            )
    remarks += reasons + _size_remarks(parts["train"])
    sizes = ", ".join(f"{count['frames']} {split}" for split, count in counts.items())
    for text in [*remarks, f"Split: {sizes}."]:
        note(text)

    finder, searches = train_finder(parts["train"], settings.epochs or EPOCHS, settings.seed)
    note("Writing the report.")
    scores = search(finder, parts["validation"])
    finder = replace(finder, threshold=scores.best_threshold())
    metrics = {
        "model": "finder",
        "find": name,
        "threshold": finder.threshold,
        "validation": summary(scores, finder.threshold, divided.groups[rows["validation"]]),
        "counts": counts,
        "searches": searches,
        "remarks": remarks,
        "caveats": divided.caveats,
        "test_evaluations": uses_of_test(run.past_evaluations()),
    }
    names = frame_names(scenes)
    shown = [names[row] for row in rows["validation"]]
    with new_results(run) as new:
        finder.as_model(name).save(new.model)
        digests = [file_digest(scene.frame.path) for scene in scenes]
        table = zip(
            names, [name] * len(names), divided.splits, divided.groups, digests, strict=True
        )
        write_csv(new.split, ["path", "label", "split", "group", "sha256"], table)
        write_finds(new.predictions, shown, scores, finder.threshold)
        write_json(new.metrics, metrics)
        write_json(new.evidence, gather_pictures(parts["validation"], shown, scores, finder))
        chosen = {key: getattr(settings, key) for key in _OPTIONS}
        words = [f"--{k.replace('_', '-')}={one}" for k, one in chosen.items() if one is not None]
        again = Path(f"{run.path.resolve().name}-again")
        record = {
            "minidl_version": __version__,
            "find": name,
            "data": str(data.resolve()),
            "command": command_line("train", data, f"--find={name}", "--out", again, *words),
            "class_names": [name],
            "model_sha256": file_digest(new.model),
            "settings": chosen,
            "shares": None,
        }
        render_report(new, record)
        write_json(new.record, record)
    return metrics


def readable_scenes(data: Path, name: str) -> tuple[list[Scene], list[str]]:
    """`read_scenes`, without the frames that are cut short, which a header does not show."""
    scenes, remarks = read_scenes(data, name, "--find")
    paths = [scene.frame.path for scene in scenes]
    whole, broken = for_each_file(lambda row: read_image(paths[row], 8), paths, "Checking frames")
    return [scenes[row] for row in whole], remarks + unreadable_remarks(broken)


def frame_names(scenes: Sequence[Scene]) -> list[str]:
    """Each frame's path from the folder that holds them all."""
    top = os.path.commonpath([scene.frame.path.parent for scene in scenes])
    return [scene.frame.path.relative_to(top).as_posix() for scene in scenes]


def search(finder: Finder, scenes: Sequence[Scene]) -> Scores:
    """Search whole frames, read as `predict` reads them."""
    peaks = (finder.peaks(read_image(scene.frame.path), LEAST) for scene in scenes)
    return Scores([Searched.of(one, s.targets) for one, s in zip(peaks, scenes, strict=True)])


def summary(scores: Scores, threshold: float, groups: Sequence[Any] | np.ndarray) -> dict[str, Any]:
    """The scores, with an interval that allows for frames of one video being alike."""
    frames = [frame.above(threshold) for frame in scores.frames]
    rows = [row for row, frame in enumerate(frames) if len(frame.boxes)]
    right = np.array([(frames[row].hit[:1] >= 0).any() for row in rows], int)
    interval = (0.0, 1.0)
    if rows:
        interval = Evaluation(np.ones_like(right), right, "01", np.array(groups)[rows]).interval
    return scores.at(threshold) | {"interval": list(interval), "groups": len(set(groups))}


def write_finds(path: Path, names: Sequence[str], scores: Scores, threshold: float) -> None:
    """A row for each hit, false find and missed object."""
    rows: list[list[object]] = []
    for name, frame in zip(names, (one.above(threshold) for one in scores.frames), strict=True):
        for (x, y, probability), hit in zip(frame.peaks, frame.hit, strict=True):
            result = "hit" if hit >= 0 else "false find"
            rows.append([name, result, f"{x:.1f}", f"{y:.1f}", f"{probability:.4f}"])
        rows += [[name, "miss", f"{x:.1f}", f"{y:.1f}", ""] for x, y in centres(frame.missed)]
    write_csv(path, ["path", "result", "x", "y", "probability"], rows)


def _size_remarks(scenes: Sequence[Scene]) -> list[str]:
    shares = np.concatenate([widths(one.targets) / np.sqrt(one.size.prod()) for one in scenes])
    small, large = np.quantile(shares, [0.1, 0.9])
    if large <= _WIDEST_RANGE * small:
        return []
    return [
        f"The large objects are over {_WIDEST_RANGE} times as wide as the small ones. A finder "
        "looks at one scale, so it will miss more of the smallest and the largest."
    ]
