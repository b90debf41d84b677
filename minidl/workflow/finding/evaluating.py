"""`minidl evaluate` for a finder: a split of the run's own frames, or another export's frames."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from minidl.data.related.dividing import LEFT_OUT, NOT_NEW_IMAGES, leaked
from minidl.data.related.search import find_related
from minidl.data.yolo.scenes import Scene
from minidl.saving import load_model
from minidl.support.files import PathLike
from minidl.support.terminal import note
from minidl.workflow.audit.findings import file_digest
from minidl.workflow.finding.finder import Finder
from minidl.workflow.finding.runs import frame_names, readable_scenes, search, summary, write_finds
from minidl.workflow.run.folder import RunFolder, read_json


def score_finder(
    run: RunFolder, record: dict[str, Any], split: str | None, data: PathLike | None
) -> tuple[dict[str, Any], Callable[[Path], None], dict[str, Any]]:
    """The evaluation's record, what writes its finds, and what it adds to the run's metrics."""
    source, wanted = Path(record["data"] if data is None else data).expanduser(), split or "test"
    if data is None and not source.exists():
        raise FileNotFoundError(f"The data is no longer at {source}. Give its place with --data.")
    scenes, remarks = readable_scenes(source, record["find"])
    by_digest = {file_digest(scene.frame.path): row for row, scene in enumerate(scenes)}
    table = run.split_rows()
    is_own = data is None or all(row["sha256"] in by_digest for row in table)
    if is_own:
        own = [row for row in table if row["split"] == wanted]
        if lost := [row["path"] for row in own if row["sha256"] not in by_digest]:
            raise ValueError(
                f"{len(lost)} {wanted} frame(s) were changed or moved after training, such as "
                f"{lost[0]}. Put them back, or train again."
            )
        rows, groups = [by_digest[row["sha256"]] for row in own], [row["group"] for row in own]
        caveats = read_json(run.metrics)["caveats"].get(wanted, [])
        caveats += [f"This is {NOT_NEW_IMAGES}: the model trained on them."] * (wanted == "train")
    else:
        for remark in remarks:
            note(remark)
        rows = [row for row, scene in enumerate(scenes) if split in (None, scene.frame.split)]
        rows, groups, caveats = _new_to_the_run(record, table, scenes, rows)
    if not rows:
        raise ValueError(f"There are no {wanted} frames. Score another export with --data.")

    finder = Finder.of(load_model(run.model, compile=False))
    assert finder is not None
    scores, names = search(finder, [scenes[row] for row in rows]), frame_names(scenes)
    found = summary(scores, finder.threshold, groups)
    secret = {by_digest.get(row["sha256"]) for row in table if row["split"] == "test"}
    result = {
        "find": record["find"],
        "split": wanted if is_own else split,
        "test_images": len(secret.intersection(rows)),
        "caveats": caveats,
    }
    return (
        result | found,
        lambda path: write_finds(path, [names[row] for row in rows], scores, finder.threshold),
        {"test": found} if is_own and wanted == "test" else {},
    )


def _new_to_the_run(
    record: dict[str, Any], table: list[dict[str, str]], scenes: Sequence[Scene], rows: list[int]
) -> tuple[list[int], list[Any], list[str]]:
    """The `rows` that are unrelated to the training frames, or all if none is; and their groups."""
    trained, caveats = {row["sha256"] for row in table if row["split"] == "train"}, []
    try:
        paths = [one.frame.path for one in readable_scenes(Path(record["data"]), record["find"])[0]]
    except (OSError, ValueError):
        paths = []
        caveats.append(
            "Other frames of the training videos could not be looked for, since the run's own "
            f"data is no longer in {record['data']}."
        )
    start = len(paths)
    paths += [scenes[row].frame.path for row in rows]
    splits = np.array(
        ["train" if file_digest(path) in trained else "test" for path in paths], "U10"
    )
    splits[:start][splits[:start] == "test"] = LEFT_OUT
    related = find_related(paths, np.zeros(len(paths), int))
    known = (leaked(related, splits) | (splits == "train"))[start:]
    kind = "a training frame, a copy of one, or a frame of the same video"
    if known.all():
        caveats.append(f"This is {NOT_NEW_IMAGES}: each is {kind}.")
    elif known.any():
        caveats.append(f"The score leaves out {known.sum()} of {len(rows)} frames, each {kind}.")
    kept = ~known | known.all()
    return np.array(rows)[kept].tolist(), related.sources[start:][kept].tolist(), caveats
