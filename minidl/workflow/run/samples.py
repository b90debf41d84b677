"""Which images `minidl evaluate` scores: a split of the run, or other photos that are new to it."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from minidl.data import ImageFolder, scan_folder
from minidl.data.loading import for_each_file
from minidl.data.related.dividing import LEFT_OUT, NOT_NEW_IMAGES, leaked
from minidl.data.related.search import Link, find_related
from minidl.data.related.sets import with_equal
from minidl.data.splits import SPLITS
from minidl.support.files import PathLike
from minidl.support.terminal import note
from minidl.support.words import counted
from minidl.workflow.audit.findings import file_digest
from minidl.workflow.run.folder import RunFolder, read_json

Row = dict[str, str]  # of split.csv


class Sample(NamedTuple):
    path: Path
    name: str
    label: str
    group: str
    digest: str


class Chosen(NamedTuple):
    """`split` names the split that the samples are, if any. `caveats` qualify their score."""

    samples: list[Sample]
    split: str | None
    caveats: list[str]
    training_images: int  # among the samples, or left out of them
    test_images: int
    is_own_test: bool


def choose_samples(
    run: RunFolder, record: dict[str, Any], split: str | None, data: PathLike | None
) -> Chosen:
    """The run's own `split` if `data` is None or holds the run's images; else those of `data`."""
    rows, wanted = _whole_split(run), split or "test"
    if data is None and not Path(record["data"]).exists():
        raise FileNotFoundError(
            f"The data is no longer at {record['data']}. Give its place with --data."
        )
    found, samples = _listing(record["data"] if data is None else data, record)
    digests = {sample.digest for sample in samples}
    own = [row for row in rows if row["split"] == wanted]
    others = [row for row in rows if row["split"] != wanted]
    moved = all(
        2 * sum(r["sha256"] in digests for r in part) >= len(part) for part in (own, others)
    )
    if data is None or (moved and (own or found.splits is None)):
        if extra := len(digests - {row["sha256"] for row in rows}):
            note(f"Not scored: {counted(extra, 'file')} that the run did not use.")
        return _own_split(run, own, samples, wanted)
    if split and found.splits is None:
        raise ValueError(
            f"{data} has no split folders, and lacks images that this run was split from, so it "
            f"has no {split} split. Give the run's own data, or leave out --split to score it all."
        )
    for remark in [found.layout, *found.remarks]:
        note(remark)
    if found.splits is not None:
        samples = [one for one, part in zip(samples, found.splits, strict=True) if part == wanted]
        if not samples:
            raise ValueError(
                f"{data} has split folders, but no {wanted} images. Choose with --split."
            )
    return _new_to_the_run(record, rows, samples, None if found.splits is None else wanted)


def _whole_split(run: RunFolder) -> list[Row]:
    """The rows of split.csv, if it still has as many in each class and split as the report."""
    rows, counts = run.split_rows(), read_json(run.evidence)["audit"]["counts"]
    held = Counter((row["label"], row["split"]) for row in rows)
    for label, split in ((label, split) for label in counts for split in SPLITS):
        if (now := held[label, split]) != (before := counts[label].get(split, 0)):
            raise ValueError(
                f"{run.split} was changed after training: it lists {now} {split} images of "
                f"{label!r}, and the run had {before}. Restore it, or train again."
            )
    return rows


def _listing(data: PathLike, record: dict[str, Any]) -> tuple[ImageFolder, list[Sample]]:
    found = scan_folder(data, record["settings"].get("classes"), strict=False, sessions=True)
    paths, names = found.paths, found.names()
    digests = for_each_file(lambda row: file_digest(paths[row]), paths, "Listing images")[0]
    return found, [
        Sample(paths[row], names[row], found.class_names[label], "", digests.get(row, ""))
        for row, label in enumerate(found.labels)
    ]


def _own_split(run: RunFolder, own: list[Row], samples: list[Sample], split: str) -> Chosen:
    if not own:
        raise ValueError(f"This run has no {split} split. Score other images with --data.")
    paths = {(sample.digest, sample.label): sample.path for sample in samples}
    if lost := [row["path"] for row in own if (row["sha256"], row["label"]) not in paths]:
        raise ValueError(
            f"{len(lost)} {split} image(s) were changed or moved after training, such as "
            f"{lost[0]}. Put them back, or train again."
        )
    caveats = read_json(run.metrics).get("caveats", {}).get(split, [])
    if split == "train":
        caveats = [f"This is {NOT_NEW_IMAGES}: the model trained on them."]
    chosen = [
        Sample(paths[r["sha256"], r["label"]], r["path"], r["label"], r["group"], r["sha256"])
        for r in own
    ]
    is_test = split == "test"
    return Chosen(
        chosen, split, caveats, len(own) * (split == "train"), len(own) * is_test, is_test
    )


def _new_to_the_run(
    record: dict[str, Any], rows: list[Row], samples: list[Sample], split: str | None
) -> Chosen:
    """The samples without those that are related to a training image, unless all are."""
    classes = record["class_names"]
    if strangers := sorted({sample.label for sample in samples} - set(classes)):
        raise ValueError(
            f"The model was not trained on the class {strangers[0]!r}. Its classes are "
            f"{', '.join(map(repr, classes))}. Check the folder's spelling."
        )
    try:
        originals = {one.digest: one.path for one in _listing(record["data"], record)[1]}
    except (OSError, ValueError):
        originals = {}
    # A file that has gone is related only to those with the same bytes.
    paths = [originals.get(row["sha256"], Path(record["data"], row["sha256"])) for row in rows]
    labels = [classes.index(row["label"]) for row in rows]
    labels += [classes.index(sample.label) for sample in samples]
    related = find_related(paths + [one.path for one in samples], np.array(labels), classes)
    same_bytes = with_equal([row["sha256"] for row in rows] + [one.digest for one in samples])
    links = [Link(first, other, "identical") for first, *others in same_bytes for other in others]
    related = replace(related, copies=related.copies + links)

    def related_to(split: str) -> np.ndarray:
        earlier = ["train" if row["split"] == split else LEFT_OUT for row in rows]
        return leaked(related, np.array(earlier + ["test"] * len(samples)))[len(rows) :]

    trained, shown, secret = map(related_to, SPLITS)

    caveats, count, kind = [], int(trained.sum()), "a training image, a copy of one, or a frame"
    if trained.all():
        caveats.append(f"This is {NOT_NEW_IMAGES}: each is {kind} of the same video.")
    elif count:
        caveats.append(
            f"The score leaves out {count} of the {len(samples)} images, for being {kind} of the "
            "same video."
        )
    if gone := sum(row["split"] == "train" and row["sha256"] not in originals for row in rows):
        caveats.append(
            f"Altered copies of {counted(gone, 'training image')} could not be looked for, since "
            f"the originals are no longer in {record['data']}."
        )
    chosen = [
        sample._replace(group=str(group))
        for sample, group, known in zip(samples, related.sources[len(rows) :], trained, strict=True)
        if not known or trained.all()
    ]
    own_test = {row["sha256"] for row in rows if row["split"] == "test"}
    is_own_test = {sample.digest for sample in chosen} == own_test
    # A test image with a copy in validation is on show anyway, and is no reason to count a use.
    return Chosen(
        chosen, split, caveats, count, int((secret & ~shown & ~trained).sum()), is_own_test
    )
