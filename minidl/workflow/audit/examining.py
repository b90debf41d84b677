"""`minidl check`: examining a folder of photos, without changing one."""

from dataclasses import replace

import numpy as np

from minidl.data import ImageFolder, image_shape, read_images, scan_folder, stratified_split
from minidl.data.loading import for_each_file
from minidl.data.related.search import find_related
from minidl.data.shortcuts import find_shortcuts, measure_images
from minidl.support.files import PathLike
from minidl.support.terminal import note
from minidl.workflow.audit.findings import Audit, file_digest
from minidl.workflow.audit.kept_sketches import kept_sketches, kept_verdicts
from minidl.workflow.recipes.backbones import backbone_for
from minidl.workflow.recipes.features import Extractor
from minidl.workflow.run.settings import PUBLISHED


def check(
    data: PathLike,
    *,
    weights: str | None = PUBLISHED,
    strict: bool = False,
    model: str | None = None,
    size: int | None = None,
    classes: list[str] | None = None,
    sessions: bool = False,
) -> Audit:
    """Examine class folders, a zip of them, or a table of labels, as `scan_folder` lists them.

    The pretrained `weights` find look-alikes. With None, only names and pixels are compared; so too
    if the download fails, unless a `model` is to be built on the features, at `size` if one is
    given. `strict` refuses classes that are unfit to train on, which are otherwise a finding.
    """
    folder = scan_folder(data, classes, strict=strict, sessions=sessions)
    note(folder.layout)
    headers, unreadable = for_each_file(
        lambda row: (image_shape(folder.paths[row]), file_digest(folder.paths[row])),
        folder.paths,
        "Listing images",
    )
    rows = np.array(list(headers), int)
    backbone = backbone_for(str(weights or PUBLISHED), model)
    size = backbone.first_side(np.array([shape for shape, _ in headers.values()] or [(1, 1)]), size)
    loaded = read_images([folder.paths[row] for row in rows], size, **folder.reading)
    rows, images = rows[loaded.kept], loaded.images
    reasons = {
        path.relative_to(folder.root).as_posix(): reason
        for path, reason in sorted((unreadable | loaded.unreadable).items())
    }
    if not len(rows):
        path, reason = next(iter(reasons.items()))
        raise ValueError(
            f"None of the {len(reasons)} images in {data} can be read. {path}: {reason}."
        )
    class_problem = _class_problem(folder, rows)
    if class_problem and strict:
        causes = [f"Cannot read {path}: {reason}." for path, reason in reasons.items()]
        raise ValueError(" ".join([class_problem, *causes[:3]]))
    folder = replace(
        folder,
        paths=[folder.paths[row] for row in rows],
        labels=folder.labels[rows],
        splits=None if folder.splits is None else folder.splits[rows],
    )
    shapes = np.array([headers[row][0] for row in rows])
    note(f"Checking {len(rows)} images of {len(folder.class_names)} classes.")

    features = None
    try:
        features = None if weights is None else Extractor(backbone, str(weights), size)(images)
    except OSError as error:
        if model or weights not in (PUBLISHED, backbone.published):
            raise
        note(error)
    if features is None:
        remark = "Only pixels were compared, so altered copies of plain pictures may be missed."
        folder = replace(folder, remarks=[*folder.remarks, remark])

    descriptors = None if features is None else features.descriptors
    digests = [headers[row][1] for row in rows]
    sketches = kept_sketches(folder.paths, digests)
    with kept_verdicts(digests) as verdicts:
        related = find_related(
            folder.paths, folder.labels, folder.class_names, descriptors, sketches, verdicts
        )
    measures = measure_images(images, shapes)
    originals = np.unique([related.copy_sets, folder.labels], axis=1, return_index=True)[1]
    shortcuts = find_shortcuts(
        {key: values[originals] for key, values in measures.items()},
        folder.labels[originals],
        folder.class_names,
    )
    return Audit(
        folder,
        images,
        shapes,
        digests,
        reasons,
        class_problem,
        features,
        related,
        measures,
        shortcuts,
    )


def _class_problem(folder: ImageFolder, readable: np.ndarray) -> str | None:
    """Why training would refuse these classes, in the words of the code that would."""
    try:
        kept = folder.subset(readable)
        if kept.splits is None:
            stratified_split(kept.labels, (0.8, 0.1, 0.1), class_names=kept.class_names)
    except ValueError as error:
        return str(error)
    return None
