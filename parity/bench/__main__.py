"""Time minidl against Keras, PyTorch and ONNX Runtime, and print a table in Markdown.

examples:
  python -m parity.bench                          everything
  python -m parity.bench ball/train/32            one row, on every side
  python -m parity.bench small --sides minidl     a group, on minidl alone
  python -m parity.bench train/32 --skip large    every row with those parts in its name
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Sequence
from fnmatch import fnmatchcase
from importlib.util import find_spec

from minidl.support.cores import cores
from minidl.support.files import writable_folder
from minidl.support.terminal import note, say, shell_words
from minidl.workflow.commands.exits import clear_errors
from parity import machine
from parity.bench import report
from parity.bench.measuring import Bench
from parity.bench.model_rows import model_rows
from parity.bench.row import SIDES, Row
from parity.bench.summary import summaries
from parity.bench.task_rows import task_rows
from parity.bench.workflow_rows import workflow_rows

ROWS = [*model_rows(), *task_rows(), *workflow_rows()]
_PACKAGES = ("minidl", "numpy", "numba", "keras", "tensorflow", "torch", "onnxruntime")


def matching(patterns: Sequence[str]) -> list[Row]:
    """The rows that any pattern names: by group, by the start of the name, or else by any part."""
    names = set()
    for pattern in patterns:
        found = [
            row.name
            for row in ROWS
            if pattern == row.group or fnmatchcase(f"{row.name}/", f"{pattern}/*")
        ] or [row.name for row in ROWS if fnmatchcase(f"{row.name}/", f"*/{pattern}/*")]
        if not found:
            raise ValueError(f"No row or group is called {pattern!r}. --list shows them.")
        names.update(found)
    return [row for row in ROWS if row.name in names]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m parity.bench",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add, usual = parser.add_argument, ",".join(side for side in SIDES if side != "compiled")
    add("rows", nargs="*", default=["*"], help="names, parts of names or groups (default: all)")
    add("--skip", nargs="+", default=[], metavar="ROWS", help="rows to leave out")
    add("--list", action="store_true", help="list the chosen rows, and time nothing")
    add("--sides", default=usual, help=f"of {','.join(SIDES)} (default: all but compiled)")
    add("--rounds", type=int, default=5, help="turns for each side; slow rows take fewer (5)")
    add("--seconds", type=float, default=0.1, help="length of a turn, if a step fits in it (0.1)")
    add("--threads", type=int, default=cores(), help="for every side (default: all cores)")
    add("--inputs", metavar="DIR", help="keep the made-up input files here, for the next run")
    add("--json", action="store_true", help="print JSON in place of Markdown")
    return parser


@clear_errors()
def main(argv: Sequence[str]) -> int:
    """Returns 1 if a side failed. A loss is a result, not a failure."""
    options = _parser().parse_args(argv)
    sides, skipped = options.sides.split(","), matching(options.skip)
    rows = [row for row in matching(options.rows) if row not in skipped]
    if unknown := set(sides) - set(SIDES):
        raise ValueError(f"--sides takes some of {','.join(SIDES)}; got {','.join(unknown)!r}.")
    if min(options.rounds, options.threads) < 1 or not 0 <= options.seconds < float("inf"):
        raise ValueError("--rounds and --threads must be at least 1, and --seconds at least 0.")
    if options.list:
        for row in rows:
            say(f"{row.name:<26}{row.group:<10}{row.title}")
        return 0

    note(f"Timing {len(rows)} of {len(ROWS)} rows on {', '.join(sides)}. Keep the machine idle.")
    if len(rows) == len(ROWS):
        note("All the rows take a long time; --help shows how to choose rows.")
    results = []
    with tempfile.TemporaryDirectory(prefix="minidl-bench-") as scratch:
        folder = writable_folder(options.inputs or scratch).resolve()
        bench = Bench(folder, sides, options.threads, options.rounds, options.seconds)
        for result in bench.measure(rows):
            results.append(result)
            note(f"[{len(results):>2}/{len(rows)}] {report.line(result)}")
            for error in dict.fromkeys(result.failures.values()):
                note(error)

    about = {
        "command": shell_words(["python", "-m", "parity.bench", *argv]),
        "cpu": machine.cpu(),
        "threads": options.threads,
        "versions": machine.versions(filter(find_spec, _PACKAGES)),
        "notes": bench.notes,
    }
    found = results, list(summaries(results, [row.name for row in ROWS])), about
    say(json.dumps(report.as_dict(*found), indent=1) if options.json else report.markdown(*found))
    return int(any(result.failures for result in results))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
