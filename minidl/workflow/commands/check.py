"""`minidl check`: printing what the audit finds in a folder of photos."""

from pathlib import Path
from typing import Any

from minidl.support.text_tables import one_line
from minidl.workflow.audit.examining import check
from minidl.workflow.commands.output import Results, claim, counts_table
from minidl.workflow.run.folder import write_text

_PAIRS_PRINTED = 20


def command(data: str, out: str | None = None, overwrite: bool = False, **options: Any) -> Results:
    """The counts, the findings and the pairs of copies; with `out`, a page as well."""
    from minidl.workflow.reporting.examples import illustrated
    from minidl.workflow.reporting.pages import render

    if out is not None:
        out = str(Path(out).expanduser())
        if Path(out).suffix.lower() not in (".html", ".htm"):
            raise ValueError(f"--out names a web page, so it must end in .html; got {out}.")
        claim(Path(out), overwrite)
    audit = check(data, **options)
    found = audit.as_dict()
    lines = [counts_table(found["counts"]), ""]
    lines += [f"{one['kind'].capitalize()}: {one['text']}" for one in found["findings"]]
    lines += [] if found["findings"] else ["No problems found."]
    lines += [*found["remarks"], found["search"]]
    if found["unreadable"]:
        lines += ["", "Unreadable files:"]
        lines += [f"  {one_line(path)}: {reason}" for path, reason in found["unreadable"].items()]
    if pairs := found["duplicates"]:
        lines += ["", "Pairs of copies:", *map(_pair_line, pairs[:_PAIRS_PRINTED])]
        if len(pairs) > _PAIRS_PRINTED:
            lines.append(f"  and {len(pairs) - _PAIRS_PRINTED} more, which --json lists")
    if out is not None:
        page = render("check.html", name=Path(data).resolve().name, audit=illustrated(audit))
        write_text(Path(out), page)
        lines += ["", f"Page: {out}"]
    elif pairs:
        lines += ["", "To see the pairs, add --out check.html."]
    yield found, "\n".join(lines)


def _pair_line(pair: dict[str, Any]) -> str:
    marks = [key.replace("_", " ") for key in ("different_labels", "different_splits") if pair[key]]
    first, second = map(one_line, pair["paths"])
    return f"  {first}  =  {second}  ({', '.join([pair['kind'], *marks])})"
