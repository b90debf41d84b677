"""Reading data whose labels are in a table: one row an image."""

import os
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from minidl.data.layouts.columns import Table
from minidl.data.layouts.locating import Locator
from minidl.data.layouts.names import as_text, is_packaging, split_of
from minidl.data.layouts.reading import Reading, Sample, left_out, some
from minidl.data.layouts.spreadsheet import Row, is_utf_8

_BLANK = {"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "Unlabeled"}
_FEW = 0.1  # of the images may have several labels, and are left out


@dataclass(frozen=True)
class Labels:
    """What one table says. It is `sure` if its header says which column holds the labels."""

    table: Path
    samples: list[Sample]
    source: str
    sure: bool
    remarks: list[str]


def read_labels(table: Table, locator: Locator) -> Labels:
    """The image, label and split of each row. A row with an empty label is left out."""
    columns, sure = table.label_columns()
    split_column = table.split_column()
    sessions = [at for at, title in enumerate(table.titles) if title.lower() == "session"]
    session_column = next((at for at in sessions if at not in columns), None)
    own_split = split_of(table.path.stem)
    found: dict[Path, dict[str, Sample]] = defaultdict(dict)
    blank, missing = [], []
    for row in table.rows:
        cell, labels = row.at(table.image), table.labels(row, columns)
        if any("\n" in text for text in (cell, *labels)):
            raise ValueError(
                f"{table.path}, row {row.number}: a name runs over several lines. Is a quotation "
                "mark left open?"
            )
        if not cell or set(labels) <= _BLANK:
            blank += [f"row {row.number} ({cell})"] if cell else []
            continue
        split = own_split if split_column is None else _split(table, row, split_column)
        path = _image(table, row, locator, split, labels[0])
        if not all(map(is_utf_8, labels if path else [cell])):
            raise ValueError(
                f'{table.path} is not UTF-8 text: see row {row.number}. Save it as "CSV UTF-8".'
            )
        if path is None:
            missing.append(f"row {row.number} ({cell})")
            continue
        session = "" if session_column is None else row.at(session_column)
        for label in map(as_text, labels):
            found[path].setdefault(label, Sample(path, label, split, session))
    several = [f"{path.name} ({some(labels)})" for path, labels in found.items() if len(labels) > 1]
    if len(several) > max(_FEW * len(found), 1):
        raise ValueError(
            f"{table.path} gives several labels to {len(several)} of {len(found)} images, such as "
            f"{several[0]}. A classifier gives each image one class, so keep one label for each."
        )
    name = table.path.name
    remarks = left_out(blank, "row", f"of {name} with no label")
    remarks += left_out(missing, "row", f"of {name} whose image is not there")
    remarks += left_out(several, "image", f"with several labels in {name}")
    samples = [s for labels in found.values() if len(labels) == 1 for s in labels.values()]
    if not samples:
        raise ValueError(" ".join([f"{table.path} gives no image a label.", *remarks]))
    titles = some(repr(table.titles[column]) for column in columns)
    source = f"labels from the column{'s' * (len(columns) > 1)} {titles}"
    if split_column is not None:
        source += f", splits from {table.titles[split_column]!r}"
    return Labels(table.path, samples, source, sure, remarks)


def combined(tables: list[Labels]) -> Reading:
    """One reading from the tables of one data set, such as train.csv and test.csv."""
    samples: dict[Path, tuple[Sample, Path]] = {}
    for labels in tables:
        for sample in labels.samples:
            earlier, table = samples.setdefault(sample.path, (sample, labels.table))
            if earlier.label != sample.label:
                raise ValueError(
                    f"The data can be read in two ways: {sample.path.name} is {earlier.label!r} in "
                    f"{table}, and {sample.label!r} in {labels.table}. Give the table to follow."
                )
            if earlier.split is None or sample.split == "train":
                samples[sample.path] = sample, table
    # In the order of class folders, so that the order of the rows changes no result.
    paths = sorted(samples, key=lambda path: (str(path.parent), path.name))
    folders = {path.parent for path in paths}
    root = Path(os.path.commonpath(folders))
    spelling, remarks = _spellings(Counter(sample.label for sample, _ in samples.values()))
    names = sorted(set(spelling.values()))
    if len(names) > max(20, len(paths) / 2):
        raise ValueError(
            f"{tables[0].table} has {len(names)} different labels for {len(paths)} images, such as "
            f"{some(names, 3)}, so they are no classes. Call the column of classes label."
        )
    splits = _splits([samples[path][0] for path in paths], root)
    found = [
        samples[path][0]._replace(label=spelling[samples[path][0].label], split=split)
        for path, split in zip(paths, splits, strict=True)
    ]
    homes = frozenset(_class_folder(folder, root, set(names)) for folder in folders)
    shown = some(os.path.relpath(t.table, _common_folder(tables)) for t in tables)
    layout = f"a table of labels: {shown}, with {tables[0].source}"
    remarks = [remark for labels in tables for remark in labels.remarks] + remarks
    return Reading(root, found, names, homes, layout, remarks)


def _common_folder(tables: list[Labels]) -> str:
    return os.path.commonpath([labels.table.parent for labels in tables])


def _split(table: Table, row: Row, column: int) -> str | None:
    if (cell := row.at(column)) and not split_of(cell):
        raise ValueError(
            f"{table.path}, row {row.number}: {cell!r} is no split. "
            "Write train, validation or test."
        )
    return split_of(cell)


def _image(table: Table, row: Row, locator: Locator, split: str | None, label: str) -> Path | None:
    """The row's image. Its table's place, its split and its label decide between namesakes."""
    cell = row.at(table.image)
    if path := locator.as_written(cell, table.path.parent):
        return path
    paths = locator.search(cell)
    if split:  # test.csv does not speak of train/1.jpg, but validation may be cut from train/
        paths = [p for p in paths if locator.split_around(p) == split] or paths
    if len(paths) > 1:
        paths = [p for p in paths if p.is_relative_to(table.path.parent)] or paths
        paths = [p for p in paths if as_text(p.parent.name) == label] or paths
    if len(paths) > 1:
        raise ValueError(
            f"{table.path}, row {row.number}: {cell!r} could be {paths[0]} or {paths[1]}. Write "
            "its folder before it, or move the table into the folder that it describes."
        )
    return paths[0] if paths else None


def _spellings(counts: Counter[str]) -> tuple[dict[str, str], list[str]]:
    """The class of each label: a few `Rose` among many `rose` are a slip, but `A` is not `a`."""
    usual: dict[str, str] = {}
    spelling, remarks = {}, []
    for label, count in counts.most_common():
        common = usual.setdefault(" ".join(label.casefold().split()), label)
        is_slip = len(label) > 1 and 2 * count <= counts[common]
        spelling[label] = common if is_slip else label
        if label != common and len(label) > 1:
            remarks.append(
                f"Took the label {label!r} for {common!r}."
                if is_slip
                else f"{label!r} and {common!r} are two classes. If they are one, spell them alike."
            )
    return spelling, remarks


def _splits(samples: list[Sample], root: Path) -> list[str | None]:
    """The table's splits, or else those of the images' folders. A single split is none."""
    splits = [sample.split for sample in samples]
    if len(set(splits) - {None}) < 2:
        tops = [sample.path.parts[len(root.parts)] for sample in samples]
        by_folder = [split_of(top) for top in tops]
        is_class = any(top == sample.label for top, sample in zip(tops, samples, strict=True))
        splits = by_folder if all(by_folder) and not is_class else splits
    given = [split or "train" for split in splits]
    return [*given] if len(set(given)) > 1 else [None] * len(given)


def _class_folder(folder: Path, root: Path, names: set[str]) -> Path:
    """The part of `folder` that names a split, a class or nothing. Sessions may follow it."""
    for part in folder.parts[len(root.parts) :]:
        if as_text(part) in names:
            return root / part
        if not (split_of(part) or is_packaging(part)):
            break
        root /= part
    return root
