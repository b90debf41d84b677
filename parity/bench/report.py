"""Results as one line each, as Markdown, and as JSON."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

from parity.bench.measuring import Figure, Result
from parity.bench.row import SIDES
from parity.bench.summary import Summary


def line(result: Result) -> str:
    """For watching a run."""
    parts = [
        f"{side} {_cell(result.figures[side])}" for side in SIDES if side in result.figures
    ] + [f"{side} FAILED" for side in result.failures]
    return f"{result.row.name:<24} {_ratio(result):>7}  {'; '.join(parts)}"


def markdown(results: Sequence[Result], brief: Sequence[Summary], about: dict[str, Any]) -> str:
    """A summary, and a table for each group of rows, with the sides that ran in it."""
    packages = ", ".join(f"{name} {version}" for name, version in about["versions"].items())
    blocks = [
        f"`{about['command']}` on {about['cpu']}, with {about['threads']} threads; {packages}.",
        "Each cell gives the median time, and the peak memory of the whole process. The ratio is "
        "the fastest other time over minidl's, so that above 1 minidl is quicker.",
    ]
    if brief:
        blocks.append(_table(["work", "against", "mean ratio", "lowest"], map(_in_brief, brief)))
    for group in dict.fromkeys(result.row.group for result in results):
        members = [result for result in results if result.row.group == group]
        sides = [s for s in SIDES if any(s in one.figures | one.failures for one in members)]
        rows = [
            [one.row.title, *(_side_cell(one, side) for side in sides), _ratio(one)]
            for one in members
        ]
        blocks.append(_table([group, *(SIDES[side][0] for side in sides), "ratio"], rows))
    return "\n\n".join([*blocks, *about["notes"]])


def as_dict(
    results: Sequence[Result], brief: Sequence[Summary], about: dict[str, Any]
) -> dict[str, Any]:
    """Everything, with each round's time."""
    rows = {
        one.row.name: {
            "title": one.row.title,
            "ratio": one.ratio(),
            "sides": {s: {"seconds": f.seconds, **asdict(f)} for s, f in one.figures.items()},
            "failures": one.failures,
        }
        for one in results
    }
    summary = [
        {
            "title": one.work.title,
            "mean": one.mean,
            "lowest": one.lowest,
            "lowest_row": one.lowest_row,
            "complete": one.rows == one.of_rows,
        }
        for one in brief
    ]
    return about | {"rows": rows, "summary": summary}


def _duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 0.9995 else (1e3, "ms")
    return f"{seconds * scale:.3g} {unit}"


def _cell(figure: Figure) -> str:
    memory = f", {figure.megabytes:.0f} MB" if figure.megabytes else ""
    return _duration(figure.seconds) + memory + (f" ({figure.variant})" if figure.variant else "")


def _side_cell(result: Result, side: str) -> str:
    if side in result.figures:
        return _cell(result.figures[side])
    return "failed" if side in result.failures else ""


def _ratio(result: Result) -> str:
    return "" if (ratio := result.ratio()) is None else f"{ratio:.2f}×"


def _in_brief(one: Summary) -> list[str]:
    part = f" ({one.rows} of {one.of_rows} rows)" if one.rows < one.of_rows else ""
    return [
        one.work.title + part,
        ", ".join(SIDES[side][0] for side in one.work.sides),
        f"{one.mean:.2f}×",
        f"{one.lowest:.2f}× ({one.lowest_row})" if one.rows > 1 else "",
    ]


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["--:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *rows))
