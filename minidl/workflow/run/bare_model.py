"""Scoring a model that a script saved, such as a lesson's. It has no record of its training."""

from pathlib import Path

from minidl.data import scan_folder
from minidl.support.files import PathLike
from minidl.workflow.run.samples import Sample

HELD_OUT = "held_out"  # beside the model: the images that the script kept out of training
NO_RECORD = (
    "minidl train did not make this model, so this use is not recorded, and copies of its training "
    "images could not be looked for. The interval counts every image as independent."
)


def labelled_images(
    folder: Path, classes: list[str], split: str | None, data: PathLike | None
) -> tuple[list[Sample], str | None]:
    """The images to score, and which split they are, if any."""
    places = [data] if data else [folder / HELD_OUT, folder / "crops"]
    source = next((place for place in places if data or Path(place).is_dir()), None)
    if source is None:
        raise FileNotFoundError(
            f"{folder} has a model, but no run.json and no {HELD_OUT}/ to say which images to "
            "score. Give class folders with --data."
        )
    found = scan_folder(source, strict=False, sessions=True)
    if strangers := sorted(set(found.class_names) - set(classes)):
        raise ValueError(
            f"The model has no class {strangers[0]!r}, only {', '.join(map(repr, classes))}."
        )
    if found.splits is None and split:
        raise ValueError(f"{source} has no split folders. Leave out --split to score it all.")
    split = None if found.splits is None else split or "test"
    samples = [
        Sample(path, path.name, found.class_names[found.labels[row]], str(row), "")
        for row, path in enumerate(found.paths)
        if found.splits is None or found.splits[row] == split
    ]
    if not samples:
        raise ValueError(f"{source} has no {split} images. Choose others with --split.")
    return samples, split
