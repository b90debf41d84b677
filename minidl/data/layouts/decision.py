"""Deciding what some data is: class folders, a table of labels, or detection data."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from minidl.data.layouts.class_folders import read_class_folders
from minidl.data.layouts.columns import open_table
from minidl.data.layouts.detection import refuse_box_table, refuse_detection_data, yolo_refusal
from minidl.data.layouts.label_tables import Labels, combined, read_labels
from minidl.data.layouts.listing import folders_within, holds_images, loose_files
from minidl.data.layouts.locating import Locator
from minidl.data.layouts.masks import is_mask_folder
from minidl.data.layouts.names import is_packaging, split_of, subject_of, words
from minidl.data.layouts.reading import Reading, left_out, some
from minidl.data.layouts.split_folders import unwrapped
from minidl.data.layouts.spreadsheet import TABLE_SUFFIXES, WORKBOOK_SUFFIXES, read_rows
from minidl.data.zips import as_folder
from minidl.support.files import PathLike


def is_table(source: PathLike) -> bool:
    """Whether `source` is given as a table of labels, and not as a folder or a zip."""
    path = Path(source).expanduser()
    return path.suffix.lower() in (*TABLE_SUFFIXES, *WORKBOOK_SUFFIXES, ".txt") and path.is_file()


def read_layout(
    source: PathLike, class_names: Collection[str], sessions: bool, follow_links: bool
) -> Reading:
    """The one reading of a folder, a zip or a table. Where there are two, the error shows both."""
    given = Path(source).expanduser()
    if is_table(given):
        return _given_table(given.parent.resolve() / given.name)
    if given.suffix.lower() in (".yaml", ".yml", ".names"):
        raise yolo_refusal(source)
    top = as_folder(given)
    folders = None
    try:
        folders = read_class_folders(top, class_names, sessions, follow_links)
    except ValueError as error:
        problem = error
    if folders and class_names and set(class_names) & set(folders.class_names):
        return folders
    tables, problems, remarks = _tables_in(top.resolve(), source, confined=not given.is_dir())
    if folders and _are_classes(folders):
        return _folders_or_table(folders, [labels for labels in tables if labels.sure], source)
    if tables:
        reading = combined(tables)
        return replace(reading, remarks=remarks + reading.remarks)
    if problems:
        raise problems[0]
    refuse_detection_data(top, source)
    if folders is None:
        raise problem
    if any(map(is_mask_folder, folders.class_names)):
        raise ValueError(
            f"{source} holds images and their masks ({some(folders.class_names)}), which are no "
            "classes. To classify whole images, give class folders or a table of labels."
        )
    return folders


def _given_table(path: Path) -> Reading:
    base = path.parent
    if is_packaging(base.name) and not holds_images(base):  # annotations/ beside images/
        base = base.parent
    locator = Locator(base, confined=False)
    if (table := open_table(path, locator)) is None:
        start = "; ".join(some(row.cells, 3) for row in read_rows(path, 2000)[:2])
        raise ValueError(
            f"{path} names no image that can be found. It needs the columns path and label, with "
            f"paths that are absolute or start from {path.parent}. It begins: {start[:200]!r}."
        )
    refuse_box_table(table, path)
    return combined([read_labels(table, locator)])


def _tables_in(
    top: Path, source: PathLike, confined: bool
) -> tuple[list[Labels], list[ValueError], list[str]]:
    """The tables that label images in `top`, why others do not, and remarks on unlisted images."""
    locator, root = Locator(top, confined), unwrapped(top)
    near = [f for f in folders_within(root, 1) if is_packaging(f.name) or split_of(f.name)]
    wrappers = [folder for folder in root.parents if folder.is_relative_to(top)]
    tables, problems = [], []
    for folder in dict.fromkeys([*wrappers, root, *near]):
        for path in loose_files(folder, (*TABLE_SUFFIXES, *WORKBOOK_SUFFIXES)):
            if {"submission", "predictions"} & set(words(path.stem)):  # guesses, not labels
                continue
            try:
                if table := open_table(path, locator):
                    refuse_box_table(table, source)
                    tables.append(read_labels(table, locator))
            except ValueError as error:
                problems.append((path, error))
    tables = [labels for labels in tables if labels.sure] or tables
    if any(split_of(labels.table.stem) == "train" for labels in tables):
        tables = [labels for labels in tables if any(sample.split for sample in labels.samples)]
    listed = {sample.path for labels in tables for sample in labels.samples}
    unlisted = [path for path in locator.images if path not in listed] if tables else []
    remarks = left_out(unlisted, "image", "that no table labels")
    for path, problem in problems:
        if split_of(path.stem) == "train" or split_of(path.parent.name) == "train":
            return [], [problem], []  # the other tables are no data set without this one
        remarks.append(f"Left out a table: {problem}")
    return tables, [problem for _, problem in problems], remarks


def _are_classes(folders: Reading) -> bool:
    """False for folders such as images/ and labels/, or photos_part1/ and photos_part2/."""
    names = folders.class_names
    subjects = set(map(subject_of, names))
    packed = [name for name in names if subject_of(name) != words(name)]
    if len(subjects) == 1 and len(packed) == len(names):
        return False
    # Among many classes, one may well be called photo or label.
    plain = [name for name in names if is_packaging(name) and not split_of(name)]
    return bool(folders.samples) and len(names) > 1 and not (plain and len(names) < 8)


def _folders_or_table(folders: Reading, tables: list[Labels], source: PathLike) -> Reading:
    """Class folders with a table beside them. The table counts only if it has more to say."""
    if not tables:
        return folders
    table = combined(tables)
    real = folders.root.resolve()
    by_folder = {real / s.path.relative_to(folders.root): s for s in folders.samples}
    both = [(by_folder[s.path], s) for s in table.samples if s.path in by_folder]
    pairs = {(ours.label, theirs.label) for ours, theirs in both}
    if not both and len(table.samples) > len(by_folder):
        conflict = "the table labels other images than the folders hold"
    elif len(pairs) == len(dict(pairs)) == len({label for _, label in pairs}):
        has_more = len(table.samples) > len(both) or any(b.split and not a.split for a, b in both)
        return table if has_more and len(both) == len(by_folder) else folders
    else:
        a, b = next((pair for pair in both if pair[0].label != pair[1].label), both[0])
        conflict = f"{a.path.name} is {a.label!r} by its folder and {b.label!r} by the table"
    raise ValueError(
        f"{source} can be read in two ways: {conflict}.\n"
        f"1. The labels are in the table: {some(table.class_names)}. Then give {tables[0].table}.\n"
        f"2. The folders are the classes: {some(folders.class_names)}. Then name them with "
        "--classes (class_names= in Python), or move the table away."
    )
