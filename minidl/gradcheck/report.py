"""What a gradient check found."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Slip = Literal[
    "sign",  # the negative of the true gradient
    "factor",  # the true gradient times a constant
    "chain rule",  # the slope, not multiplied by dy
    "transpose",
    "batch sum",  # a weight's gradient is not added up over the samples
    "overwrite",  # = where += is needed
    "shape",
    "changed input",
    "missing",  # no gradient at all
    "tie",  # right except where entries are equal
    "state",  # forward keeps something on self
    "random",
    "dtype",
    "not finite",
    "crash",
    "unmeasurable",
    "value",  # wrong in none of the ways above
]


class Problem(NamedTuple):
    """One fault: the tensor that shows it, its kind, and the evidence in words."""

    tensor: str
    slip: Slip
    message: str

    def __str__(self) -> str:
        return f"{self.tensor}: {self.message}"


class Compared(NamedTuple):
    """How many of a tensor's entries were measured, and the largest relative error among them."""

    tensor: str
    entries: int
    size: int
    error: float

    def __str__(self) -> str:
        return f"{self.tensor}: {self.entries} of {self.size} entries, error {self.error:.0e}"


@dataclass(frozen=True)
class Report:
    """True if the check passed, so that `assert check_layer(...)` works. Print it to read it."""

    subject: str
    problems: list[Problem]
    compared: list[Compared] = field(default_factory=list)

    def __bool__(self) -> bool:
        return not self.problems

    def __repr__(self) -> str:
        verdict = "passes" if self else "fails"
        lines = (f"  {line}".replace("\n", "\n    ") for line in self.problems or self.compared)
        return "\n".join([f"{self.subject} {verdict} the gradient check.", *lines])
