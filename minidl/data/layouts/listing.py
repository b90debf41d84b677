"""Listing files and folders, without what systems and editors leave behind."""

import os
from collections.abc import Iterator
from pathlib import Path

from minidl.support.files import PathLike

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".gif", ".bmp", ".webp"),
    *(".tif", ".tiff", ".heic", ".heif", ".avif", ".ppm", ".pgm"),
)
VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".avi", ".mkv", ".webm"),
    *(".mpg", ".mpeg", ".mts", ".m2ts", ".wmv", ".flv", ".ogv"),
)
_LITTER = frozenset(
    {"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "Thumbs.db", "desktop.ini", "Icon\r"}
)


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def is_video(name: str) -> bool:
    return name.lower().endswith(VIDEO_SUFFIXES)


def image_files(folder: PathLike, *, follow_links: bool = True) -> list[Path]:
    """Every image file under `folder`, sorted by folder and then by name, as Keras sorts them."""
    return [path for path in all_files(folder, follow_links=follow_links) if is_image(path.name)]


def all_files(folder: PathLike, *, follow_links: bool = True) -> list[Path]:
    """Every file under `folder`, in the same order."""
    listing = dict(_walk(folder, follow_links))
    return [
        base / name
        for parent in sorted(listing)
        for base in [Path(parent)]
        for name in sorted(listing[parent])
    ]


def holds_images(folder: Path) -> bool:
    """Whether there is an image or a clip anywhere under `folder`."""
    names = (name for _, names in _walk(folder, True) for name in names)
    return any(is_image(name) or is_video(name) for name in names)


def subfolders(folder: Path) -> list[Path]:
    """The folders directly inside `folder`."""
    with os.scandir(folder) as entries:
        return sorted(Path(entry) for entry in entries if entry.is_dir() and _visible(entry.name))


def loose_files(folder: Path, suffixes: tuple[str, ...] = IMAGE_SUFFIXES) -> list[Path]:
    """The files directly inside `folder` that have one of these endings."""
    with os.scandir(folder) as entries:
        names = [e.name for e in entries if e.name.lower().endswith(suffixes) and e.is_file()]
    return [folder / name for name in sorted(filter(_visible, names))]


def folders_within(folder: Path, depth: int) -> list[Path]:
    """`folder` and those up to `depth` levels below it, the nearest first."""
    found, level = [folder], [folder]
    for _ in range(depth):
        level = [inner for outer in level for inner in subfolders(outer)]
        found += level
    return found


def _walk(folder: PathLike, follow_links: bool) -> Iterator[tuple[str, list[str]]]:
    seen = set()
    for parent, folders, files in os.walk(folder, onerror=_raise, followlinks=follow_links):
        real = Path(parent).resolve()
        folders[:] = [] if real in seen else sorted(filter(_visible, folders))
        if real not in seen:  # links can lead to one folder twice, or in a circle
            yield parent, list(filter(_visible, files))
        seen.add(real)


def _raise(error: OSError) -> None:
    raise error


def _visible(name: str) -> bool:
    return not name.startswith((".", "~$")) and name not in _LITTER
