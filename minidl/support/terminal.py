"""Printing, such that a file or class name stays text on any console."""

import re
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: object, stderr: bool = False) -> str:
    """`text` with control characters, and those the console cannot encode, spelled as escapes."""
    encoding = getattr(sys.stderr if stderr else sys.stdout, "encoding", None) or "utf-8"
    visible = _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))
    return visible.encode(encoding, "backslashreplace").decode(encoding)


def say(text: object = "") -> None:
    """Print a result on stdout."""
    print(printable(text), flush=True)


def note(text: object) -> None:
    """Print progress or a remark on stderr."""
    print(printable(text, stderr=True), file=sys.stderr, flush=True)


def console(stderr: bool = False) -> "Console":
    """A Rich console for tables and bars, which reads no markup. Pass names through `printable`."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def shell_words(words: Sequence[str]) -> str:
    """`words` quoted for this system's shell, so that a printed command can be pasted."""
    import shlex
    import subprocess

    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)
