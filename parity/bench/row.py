"""What a row of the table is: one piece of work, and the ways in which each side can do it."""

from dataclasses import dataclass, field
from typing import Any

# Each side's title, and the package that it needs. "baseline" is what a row without a peer is
# held against, such as minidl on one thread. "compiled" runs only when asked for.
SIDES = {
    "minidl": ("minidl", "numba"),
    "keras": ("Keras", "tensorflow"),
    "torch": ("PyTorch", "torch"),
    "compiled": ("torch.compile", "torch"),
    "onnx": ("ONNX Runtime", "onnxruntime"),
    "baseline": ("baseline", "numba"),
}


@dataclass(frozen=True)
class Input:
    """A file or folder that `task` writes to `target` once, before any clock runs."""

    name: str
    task: str
    options: dict[str, Any] = field(default_factory=dict)
    package: str = "numpy"  # what the task needs
    inputs: tuple["Input", ...] = ()


@dataclass(frozen=True)
class Entry:
    """One way for a side to do the work. Of a side's entries, the quickest counts."""

    side: str
    task: str  # "module.function" in this package; see `timing`
    options: dict[str, Any]
    variant: str = ""
    environment: dict[str, str] = field(default_factory=dict)
    inputs: tuple[Input, ...] = ()
    threads: int | None = None
    warm_ups: int = 2
    package: str = "numpy"  # what it needs, besides its side's


@dataclass(frozen=True)
class Row:
    """Rows with the same `process` share each side's process, and are listed lightest first."""

    name: str
    group: str
    title: str
    entries: list[Entry]
    process: str = ""
    most_rounds: int = 1000
