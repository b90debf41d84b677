"""Finding the folders that hold the classes: past wrapping folders, and one for each split."""

from collections.abc import Collection
from pathlib import Path

from minidl.data.layouts.listing import holds_images, loose_files, subfolders
from minidl.data.layouts.masks import is_mask_folder
from minidl.data.layouts.names import (
    as_text,
    is_packaging,
    is_unlabelled,
    split_of,
    subject_of,
    words,
)
from minidl.data.splits import SPLITS


def inner_names(folder: Path) -> set[str]:
    """The names of the folders directly inside `folder`."""
    return {as_text(inner.name) for inner in subfolders(folder)}


def unwrapped(folder: Path, class_names: Collection[str] = ()) -> Path:
    """Step into the one sub-folder with photos, while that holds folders and is no class."""
    while True:
        inner = subfolders(folder)
        if len(inner) > 1 and any(is_packaging(f.name) and not split_of(f.name) for f in inner):
            # images/ beside meta/ or masks/. Elsewhere, a folder with no photos is an empty class.
            inner = [f for f in inner if not is_mask_folder(f.name) and holds_images(f)]
        if len(inner) != 1 or inner[0].is_symlink() or as_text(inner[0].name) in class_names:
            return folder
        # A wrapping folder may hold a stray picture; a class holds more pictures than folders.
        if len(subfolders(inner[0])) <= len(loose_files(inner[0])):
            return folder
        folder = inner[0]


def split_folders(root: Path) -> dict[Path, str]:
    """The split of each split folder in `root`, training first; empty if its folders are classes.

    A class may be called `train` or `test_tube`, so a name alone does not tell.
    """
    folders = subfolders(root)
    named = {f: split for split in SPLITS for f in folders if split_of(f.name) == split}
    contents = {folder: inner_names(unwrapped(folder)) for folder in named}

    def belong_together(first: Path, second: Path) -> bool:
        alike = subject_of(first.name) == subject_of(second.name)
        return named[first] != named[second] and (alike or bool(contents[first] & contents[second]))

    paired = {f: named[f] for f in named if any(belong_together(f, other) for other in named)}
    if any(contents[folder] for folder in paired):
        return _plainest(paired)
    others = [folder for folder in folders if folder not in named]
    if paired and all(is_packaging(f.name) or not holds_images(f) for f in others):
        raise ValueError(
            f"{root} has split folders with no class folders inside. Put the images of each class "
            f"in a folder of its own, such as {next(iter(paired)).name}/cats/, or give a table of "
            "labels."
        )
    training = [f for f in named if named[f] == "train" and len(contents[f]) > 1]
    rest = [folder for folder in folders if folder not in training]
    if len(training) == 1 and all(
        is_unlabelled(f.name) or is_packaging(f.name) or not holds_images(f) for f in rest
    ):
        return {training[0]: "train"}
    return {}


def _plainest(splits: dict[Path, str]) -> dict[Path, str]:
    """Without `train_augmented` where there is `train`. Beside `val`, `eval` is the test split."""
    held_out = [folder for folder in splits if splits[folder] == "validation"]
    if len(held_out) > 1 and "test" not in splits.values():
        splits |= {folder: "test" for folder in held_out if "eval" in words(folder.name)}
    extra = {folder: len(subject_of(folder.name)) for folder in splits}
    return {
        folder: split
        for folder, split in splits.items()
        if extra[folder] == min(extra[other] for other in splits if splits[other] == split)
    }
