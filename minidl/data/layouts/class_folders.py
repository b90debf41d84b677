"""Reading data that has a folder for each class, with or without folders for the splits."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from minidl.data.layouts.listing import (
    all_files,
    holds_images,
    is_image,
    is_video,
    loose_files,
    subfolders,
)
from minidl.data.layouts.masks import find_masks, is_mask_folder
from minidl.data.layouts.names import as_text, is_packaging, is_session, is_unlabelled, split_of
from minidl.data.layouts.reading import PLAIN, Reading, Sample, left_out, some
from minidl.data.layouts.split_folders import inner_names, split_folders, unwrapped

_NOTES = (".txt", ".md", ".csv", ".tsv", ".json", ".xml", ".yaml", ".yml", ".xmp", ".aae")


class _Home(NamedTuple):
    """A folder whose images all have one class and one split."""

    folder: Path
    label: str
    split: str | None


def read_class_folders(
    top: Path, class_names: Collection[str], sessions: bool, follow_links: bool
) -> Reading:
    """The samples under `top`. `class_names` or `sessions` confirm that its folders are classes."""
    root = unwrapped(top, class_names)
    named = bool(class_names) and set(class_names) <= inner_names(root)
    if not named and (splits := split_folders(root)):
        homes, remarks = _classes_in_splits(root, splits, class_names)
        used = {home.folder.relative_to(root).parts[0]: home.split for home in homes}
        layout = "class folders inside split folders: " + ", ".join(
            f"{name}/ for {split}" for name, split in used.items()
        )
    else:
        homes, remarks = _classes(root, class_names)
        if divided := _splits_in_classes(homes):
            homes, layout = divided, "split folders inside class folders"
        else:
            layout = PLAIN
            if not (class_names or sessions):
                _refuse_two_readings(root, homes)
    if not homes:
        raise ValueError(
            f"{top} has no class folders. Put the images of each class in a folder of its own, "
            "such as cats/ and dogs/, or give a table of labels."
        )
    samples: list[Sample] = []
    masks: list[Path] = []
    strangers: list[Path] = []
    for folder, label, split in homes:
        files = all_files(folder, follow_links=follow_links)
        images = [path for path in files if is_image(path.name)]
        own_masks = find_masks(images, folder)
        samples += (Sample(path, label, split) for path in images if path not in own_masks)
        masks += sorted(own_masks)
        if len(images) < len(files):
            others = [f for f in files if not (is_image(f.name) or f.suffix.lower() in _NOTES)]
            samples += (Sample(path, label, split) for path in others if is_video(path.name))
            strangers += (path for path in others if not is_video(path.name))
    remarks += left_out(masks, "segmentation mask", "beside the photos")
    remarks += left_out(
        strangers, "file", "without the ending of an image format that minidl reads"
    )
    names = sorted({home.label for home in homes})
    return Reading(root, samples, names, frozenset(h.folder for h in homes), layout, remarks)


def _classes(
    holder: Path, class_names: Collection[str], split: str | None = None
) -> tuple[list[_Home], list[str]]:
    """The class folders in `holder`, and remarks on what else is there."""
    homes, remarks = [], left_out(loose_files(holder), "image", "outside the class folders")
    names = inner_names(holder)
    for folder in subfolders(holder):
        name = as_text(folder.name)
        others = names - {name}
        if name not in class_names and len(others) > 1 and others <= inner_names(folder):
            remarks.append(f"Left out {folder}, which holds the class folders once more.")
        else:
            homes.append(_Home(folder, name, split))
    return homes, remarks


def _classes_in_splits(
    root: Path, splits: dict[Path, str], class_names: Collection[str]
) -> tuple[list[_Home], list[str]]:
    homes: list[_Home] = []
    remarks = left_out(loose_files(root), "image", "outside the class folders")
    for folder, split in splits.items():
        known = {*class_names, *(home.label for home in homes)}
        found, said = _classes(unwrapped(folder, known), class_names, split)
        name = found[0].label if len(found) == 1 and split != "train" else ""
        if name not in known and (is_packaging(name) or is_unlabelled(name) or split_of(name)):
            said.append(f"Left out {found.pop().folder}, whose images have no labels.")
        homes += found
        remarks += said
    others = [folder for folder in subfolders(root) if folder not in splits]
    return homes, remarks + [f"Left out {f}, which is not one of the splits." for f in others]


def _splits_in_classes(homes: list[_Home]) -> list[_Home]:
    """`cats/train/`, `cats/test/` and so on, if all the images are arranged like that."""
    divided = []
    for folder, label, _ in homes:
        inner = [f for f in subfolders(folder) if not is_mask_folder(f.name)]
        if not inner or not all(split_of(f.name) for f in inner) or loose_files(folder):
            return []
        divided += [_Home(f, label, split_of(f.name)) for f in inner]
    splits = {home.split for home in divided}
    return divided if "train" in splits and len(splits) > 1 else []


def _refuse_two_readings(root: Path, homes: list[_Home]) -> None:
    """Where most folders hold the same sub-folders, either level could be the classes."""
    contents = {}
    for folder, label, _ in homes:
        inner = [f for f in subfolders(unwrapped(folder)) if holds_images(f)]
        contents[label] = {
            as_text(f.name)
            for f in inner
            if not (is_session(f.name) or is_packaging(f.name) or is_mask_folder(f.name))
        }
    counts = Counter(name for names in contents.values() for name in names)
    shared = {name for name in counts if counts[name] > 1}
    alike = [
        home
        for home in homes
        if len(common := contents[home.label] & shared) > 1
        and 2 * len(common) > len(contents[home.label])
    ]
    if len(alike) > 1 and 2 * len(alike) >= len(homes):
        raise ValueError(
            f"{root} can be read in two ways.\n"
            f"1. The classes are {some(sorted(shared))}. Then give one of the folders that hold "
            f"them, such as {alike[0].folder}.\n"
            f"2. The classes are {some(contents)}. Then name them with --classes (class_names= in "
            "Python), or pass --group-by folder if their sub-folders are sessions."
        )
