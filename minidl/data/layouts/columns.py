"""Which row of a table is its header, and which columns hold the images, labels and splits."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from minidl.data.layouts.listing import is_image
from minidl.data.layouts.locating import Locator
from minidl.data.layouts.names import split_of, words
from minidl.data.layouts.reading import some
from minidl.data.layouts.spreadsheet import Row, read_rows

_IMAGE_WORDS = {"path", "paths", "filepath", "filepaths", "file", "files", "filename", "fname"}
_IMAGE_WORDS |= {"image", "images", "img", "photo", "picture", "id", "imageid", "name"}
_LABEL_WORDS = {"label", "labels", "class", "classes", "classname", "classid", "category", "target"}
_LABEL_WORDS |= {"diagnosis", "dx", "species", "breed", "choice"}
_GUESS_WORDS = {"predicted", "prediction", "pred", "suggested", "old", "confidence", "score"}
_SPLIT_TITLES = {"split", "set", "subset", "dataset", "datasplit", "partition", "usage", "phase"}
_SAMPLE = 300  # rows in which the images are first looked for
_LARGE = 8 * 2**20  # bytes
_TITLE_ROWS = 30  # above the header, at most


@dataclass(frozen=True)
class Table:
    """A table that names images in the column `image`. Without a header, `titles` are numbers."""

    path: Path
    titles: list[str]
    rows: list[Row]
    image: int

    def values(self, column: int) -> list[str]:
        return [row.at(column) for row in self.rows]

    def split_column(self) -> int | None:
        """The column called `split`, or one of a like name in which every value is a split."""
        for column, title in enumerate(self.titles):
            name = "".join(words(title))
            values = set(self.values(column)) - {""} if name in _SPLIT_TITLES else set()
            if values and (any if name == "split" else all)(map(split_of, values)):
                return column
        return None

    def label_columns(self) -> tuple[list[int], bool]:
        """The column of labels, or a column of 0 and 1 for each class; and whether that is sure."""
        taken = (self.image, self.split_column())
        free = [c for c in range(len(self.titles)) if c not in taken and any(self.values(c))]
        free = [c for c in free if self.titles[c] or len(free) == 1]  # pandas's row numbers
        named = [c for c in free if self.titles[c].lower() == "label"] or [
            c
            for c in free
            if _LABEL_WORDS & (said := set(words(self.titles[c]))) and not _GUESS_WORDS & said
        ]
        ticked = [column for column in free if self._is_ticked(column)]
        only_ticks = ticked == free and len(named) != 1
        if len(ticked) > 1 and set(named) <= set(ticked) and (only_ticks or self._one_hot(ticked)):
            return ticked, True
        if named and all(self._same_classes(named[0], other) for other in named[1:]):
            return [max(named, key=lambda c: not self.rows[0].at(c).isdecimal())], True
        if len(free) == 1:
            return free, False
        if self.titles[self.image].isdecimal():
            raise ValueError(f"{self.path} has no header. Add one with the columns path and label.")
        choices = some((repr(self.titles[c]) for c in named or free), 8)
        raise ValueError(
            f"{self.path} has no column called label. "
            + (f"Give that name to the one that holds the classes: {choices}." if free else "")
        )

    def labels(self, row: Row, columns: list[int]) -> list[str]:
        """The classes that a row gives its image."""
        if len(columns) == 1:
            return [row.at(columns[0])]
        if odd := [row.at(c) for c in columns if _tick(row.at(c)) is None]:
            raise ValueError(f"{self.path}, row {row.number}: {odd[0]!r} is neither 0 nor 1.")
        return [self.titles[c] for c in columns if _tick(row.at(c))] or [""]

    def _is_ticked(self, column: int) -> bool:
        """Whether a column is of 0 and 1, but for a slip that `labels` will point out."""
        cells = Counter(self.values(column))
        odd = sum(count for cell, count in cells.items() if _tick(cell) is None)
        return odd <= 1 and 2 * odd < len(self.rows) - cells[""]

    def _one_hot(self, columns: list[int]) -> bool:
        """False for a label of 0 or 1 beside some other mark, such as `is_valid`."""
        single = sum(sum(bool(_tick(row.at(c))) for c in columns) == 1 for row in self.rows)
        return single > 0.9 * len(self.rows) and "label" not in map(str.lower, self.titles)

    def _same_classes(self, first: int, second: int) -> bool:
        a, b = self.values(first), self.values(second)
        return len(set(a)) == len(set(b)) == len(set(zip(a, b, strict=True)))


def open_table(path: Path, locator: Locator) -> Table | None:
    """The table at `path`, or None if no column of it names images that can be found."""
    is_large = path.stat().st_size > _LARGE  # such as a table of pixels, not worth reading whole
    if is_large and not _naming_images(path, read_rows(path, _LARGE // 8), locator):
        return None
    return _naming_images(path, read_rows(path), locator)


def _naming_images(path: Path, rows: list[Row], locator: Locator) -> Table | None:
    sample = rows[:_TITLE_ROWS] + rows[_TITLE_ROWS :: len(rows) // _SAMPLE + 1]
    finders: list[Callable[[str], object]] = [
        lambda cell: locator.as_written(cell, path.parent),
        lambda cell: is_image(cell) and locator.search(cell),
        locator.search,
    ]
    for finds in finders:
        hits: dict[int, set[str]] = {}
        for row in sample:
            for column, cell in enumerate(row.cells):
                if cell and finds(cell):
                    hits.setdefault(column, set()).add(cell)
        if tables := [_table(path, rows, column, hits[column]) for column in sorted(hits)]:
            best = max(tables, key=lambda t: (_fitness(t.titles[t.image]), len(hits[t.image])))
            # Any column of small numbers names 1.jpg and 2.jpg. One of images hardly repeats.
            names = [row.at(best.image) for row in best.rows]
            return best if finds is not finders[-1] or 2 * len(set(names)) > len(names) else None
    return None


def _table(path: Path, rows: list[Row], image: int, found: set[str]) -> Table:
    """The header is the last row above the images that is worded like one, or just above them."""
    first = next(
        index for index, row in enumerate(rows) if row.at(image) in found or is_image(row.at(image))
    )
    above = [i for i in range(min(first, _TITLE_ROWS)) if sum(map(bool, rows[i].cells)) > 1]
    worded = [
        i
        for i in above
        if _fitness(rows[i].at(image)) and not any(map(str.isdigit, rows[i].at(image)))
    ]
    if not above:
        width = max(len(row.cells) for row in rows[first:])
        return Table(path, [str(column + 1) for column in range(width)], rows[first:], image)
    header = worded[-1] if worded else above[-1] if is_image(rows[first].at(image)) else above[0]
    titles = rows[header].cells
    body = [row for row in rows[header + 1 :] if row.cells != titles]  # pasted tables repeat it
    return Table(path, titles + [""] * (image + 1 - len(titles)), body, image)


def _fitness(title: str) -> int:
    """How clearly a title announces images: `path` beats `image_id`, which beats `id`."""
    said = set(words(title))
    if not said & _IMAGE_WORDS or said & _LABEL_WORDS:
        return 0
    return 1 + bool(said - {"id", "name"}) * (1 + (said <= _IMAGE_WORDS) + (said == {"path"}))


@lru_cache(256)
def _tick(cell: str) -> bool | None:
    """What a cell of a one-hot table says, or None if it is no such cell."""
    try:
        return {0.0: False, 1.0: True}.get(float(cell.replace(",", ".")))
    except ValueError:
        return {"": False, "false": False, "true": True}.get(cell.lower())
