"""Finding the images and classes in a folder, however it was packed."""

import os
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from minidl.data.splits import SPLIT_FOLDERS, SPLITS, group_names
from minidl.support.files import PathLike

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".gif", ".bmp", ".webp"),
    *(".tif", ".tiff", ".heic", ".heif", ".avif", ".ppm", ".pgm"),
)
_LITTER = frozenset({"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN"})


@dataclass(frozen=True)
class ImageFolder:
    """The images of a folder of classes. `paths`, `labels` and `splits` have one entry each.

    `splits` holds "train", "validation" or "test" if there were split folders, and is None if not.
    `remarks` says, in sentences, what was left out.
    """

    root: Path
    paths: list[Path]
    labels: np.ndarray
    class_names: list[str]
    splits: np.ndarray | None
    remarks: list[str]

    def subset(self, rows: np.ndarray) -> "ImageFolder":
        """Only these rows, such as the readable ones; each class must keep training images."""
        splits = None if self.splits is None else self.splits[rows]
        _check_classes(self.class_names, self.labels[rows], splits, self.root)
        paths = [self.paths[row] for row in rows]
        return replace(self, paths=paths, labels=self.labels[rows], splits=splits)

    def groups(self, rule: str) -> list[str]:
        """The group of each image under a `--group-by` rule."""
        depth = len(self.root.parts) + (1 if self.splits is None else 2)
        return group_names([Path(*path.parts[depth:]) for path in self.paths], rule)


def scan_folder(
    source: PathLike,
    class_names: Sequence[str] | None = None,
    *,
    follow_links: bool = True,
    strict: bool = True,
) -> ImageFolder:
    """List a folder or zip with a folder for each class, inside split folders or not.

    `class_names` picks classes and sets their order; by default all are taken, sorted as text.
    With `strict`, the data must be fit to train on: two classes or more, each with training images.
    """
    from minidl.data.zips import as_folder

    detection_data = (
        f"{source} is a YOLO export, with boxes rather than class folders. "
        "Cut it into class folders with minidl crops first."
    )
    if Path(source).suffix.lower() in (".yaml", ".yml"):
        raise ValueError(detection_data)
    root = _unwrapped(as_folder(source), class_names or ())
    split_folders = _split_folders(root)
    holders = split_folders or {root: "train"}
    class_folders = [
        (folder, holders[holder]) for holder in holders for folder in subfolders(holder)
    ]
    found = sorted({_text(folder.name) for folder, _ in class_folders})
    if not found:
        raise ValueError(
            f"{source} has no class folders. Put the images of each class in a folder of its own, "
            "such as cats/ and dogs/."
        )
    boxes = [folder for folder, _ in class_folders if folder.name == "labels"]
    if class_names is None and "images" in found and boxes and not any(map(image_files, boxes)):
        raise ValueError(detection_data)
    names = found if class_names is None else _chosen_names(class_names, found, source)

    label_of = {name: label for label, name in enumerate(names)}
    chosen = [
        (SPLITS.index(split), label_of.get(_text(f.name), -1), f) for f, split in class_folders
    ]
    rows = [
        (path, label, SPLITS[split])
        for split, label, folder in sorted(chosen)
        if label >= 0
        for path in image_files(folder, follow_links=follow_links)
    ]
    if not rows:
        raise ValueError(
            f"Found no images in the class folders of {source} ({', '.join(map(repr, names))}). "
            f"Image files end in {' '.join(IMAGE_SUFFIXES)}."
        )
    paths, labels, splits = map(list, zip(*rows, strict=True))
    if strict:
        _check_classes(names, np.array(labels), np.array(splits), source)
    return ImageFolder(
        root,
        paths,
        np.array(labels, np.int32),
        names,
        np.array(splits, "U10") if split_folders else None,
        _remarks(root, split_folders),
    )


def image_files(folder: PathLike, *, follow_links: bool = True) -> list[Path]:
    """Every image file under `folder`, sorted by folder and then by name, as Keras sorts them."""
    listing, seen = {}, set()
    for parent, folders, files in os.walk(folder, onerror=_raise, followlinks=follow_links):
        real = Path(parent).resolve()
        folders[:] = [] if real in seen else sorted(filter(_visible, folders))
        if real not in seen:  # links can lead to one folder twice, or in a circle
            listing[parent] = sorted(filter(_is_image, files))
        seen.add(real)
    return [
        base / name
        for parent in sorted(listing)
        for base in [Path(parent)]
        for name in listing[parent]
    ]


def subfolders(folder: Path) -> list[Path]:
    """The folders directly inside `folder`, without those that systems and editors leave behind."""
    with os.scandir(folder) as entries:
        return sorted(Path(entry) for entry in entries if entry.is_dir() and _visible(entry.name))


def _raise(error: OSError) -> None:
    raise error


def _visible(name: str) -> bool:
    return not name.startswith(".") and name not in _LITTER


def _is_image(name: str) -> bool:
    return _visible(name) and name.lower().endswith(IMAGE_SUFFIXES)


def _text(name: str) -> str:
    """One spelling for each name: macOS stores é as e and an accent, others as one letter.

    A byte that is not UTF-8, as old Windows zips leave, becomes an escape that any file can hold.
    """
    return unicodedata.normalize("NFC", name.encode("utf-8", "backslashreplace").decode())


def _loose_images(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if _is_image(path.name) and path.is_file())


def _unwrapped(folder: Path, class_names: Sequence[str]) -> Path:
    """Step into a folder's only sub-folder, for as long as that holds folders and is no class."""
    while len(inner := subfolders(folder)) == 1 and not inner[0].is_symlink():
        below = subfolders(inner[0])
        # A wrapping folder may hold a stray picture; a class holds more pictures than folders.
        if inner[0].name in class_names or len(below) <= len(_loose_images(inner[0])):
            break
        folder = inner[0]
    return folder


def _split_folders(root: Path) -> dict[Path, str]:
    """The split of each split folder. A class may be called "train", so names alone do not tell."""
    named = {
        f: SPLIT_FOLDERS[f.name.lower()]
        for f in subfolders(root)
        if f.name.lower() in SPLIT_FOLDERS
    }
    if len(named) >= 2 and any(map(subfolders, named)):
        return named
    if len(subfolders(root)) == len(named) >= 2:
        raise ValueError(
            f"{root} has split folders with no class folders inside. Put the images of each class "
            f"in a folder of its own, such as {next(iter(named)).name}/cats/."
        )
    return {}


def _chosen_names(wanted: Sequence[str], found: list[str], source: PathLike) -> list[str]:
    """`wanted`, checked. It may add classes or drop some; doing both is a misspelling."""
    names = [_text(str(name)) for name in wanted]
    if isinstance(wanted, str) or len(set(names)) < len(names):
        raise ValueError(f"class_names must be a list that names each class once, not {wanted!r}.")
    if (missing := [name for name in names if name not in found]) and set(found) - set(names):
        raise ValueError(
            f"{source} has no folder for {', '.join(map(repr, missing))}. "
            f"Its classes are {', '.join(map(repr, found))}."
        )
    return names


def _check_classes(
    names: list[str], labels: np.ndarray, splits: np.ndarray | None, source: PathLike
) -> None:
    splits = np.full(len(labels), "train") if splits is None else splits
    for label in np.setdiff1d(np.arange(len(names)), labels[splits == "train"]):
        if others := sorted(set(splits[labels == label].tolist())):
            raise ValueError(
                f"Class {names[label]!r} has images in {' and '.join(others)} but none in train, "
                "so a model cannot learn it. Add training images, or check the folder's spelling."
            )
        raise ValueError(
            f"Class {names[label]!r} in {source} has no readable images. "
            "Add some, or remove its folder."
        )
    if len(names) < 2:
        raise ValueError(
            f"{source} has the single class {names[0]!r}, and a classifier needs two or more. "
            "Add a folder for each other class, or give the folder that holds them all."
        )


def _remarks(root: Path, split_folders: dict[Path, str]) -> list[str]:
    remarks = [
        f"Left out {len(loose)} image(s) that are in no class folder, such as {loose[0]}."
        for folder in [root, *split_folders]
        if (loose := _loose_images(folder))
    ]
    if split_folders:
        others = [folder for folder in subfolders(root) if folder not in split_folders]
        remarks += [f"Left out {folder}, which is not a split folder." for folder in others]
    return remarks
