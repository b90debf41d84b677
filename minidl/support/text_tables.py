"""Tables as plain text, aligned whatever script the names are written in."""

from collections.abc import Iterable, Sequence

from minidl.support.terminal import printable


def one_line(name: object) -> str:
    """`name` as printable text that cannot start a new line or column."""
    return printable(name).replace("\n", "\\n").replace("\t", "\\t")


def text_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns: the first to the left, the others to the right."""
    from rich.cells import cell_len

    cells = [list(map(one_line, row)) for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        others = (gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True))
        lines.append("  ".join([row[0] + gaps[0], *others]).rstrip())
    return "\n".join(lines)
