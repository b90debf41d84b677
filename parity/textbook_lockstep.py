"""Train the models of `parity.textbook` in Keras and in minidl, step by step from the same weights.

The exit status is 0 if every comparison is within its tolerance, and 1 otherwise.
"""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minidl.data import synthetic
from minidl.support.terminal import say
from minidl.workflow.commands.exits import clear_errors
from parity import lockstep, studies, verdict
from parity.textbook import MODELS
from parity.twins import Architecture

SIZE, BATCH = 16, 4


@dataclass(frozen=True)
class Textbook(Architecture):
    """One of `MODELS`."""

    name: str = ""

    def phase_name(self, phase: int) -> str:
        return self.name

    def make(self, library: Any, randomness: bool) -> tuple[Any, Any]:
        return MODELS[self.name](library, self.size), None


def batches_for(name: str) -> lockstep.Batches:
    """Drawn batters, with what this model should answer."""
    images, labels = synthetic.batters((8,), size=SIZE).arrays("train")
    grey = images.mean(axis=-1, keepdims=True).round()
    if name == "autoencoder":
        images, labels = grey, grey / 256
    elif name == "unet":  # whether each pixel is dark, middling or bright
        labels = np.digitize(grey[..., 0], np.quantile(grey, [1 / 3, 2 / 3]))
    return lockstep.batches_of(images, labels, BATCH)


def compare(name: str) -> list[dict[str, Any]]:
    """The curves and checks of each optimizer, in each precision."""
    model, batches = Textbook(0, SIZE, name=name), batches_for(name)
    theirs = studies.in_own_process("lockstep.take_steps", "keras", model, batches)
    ours = studies.in_own_process("lockstep.take_steps", "minidl", model, batches, theirs.weights)
    return lockstep.compare(model, theirs, ours)


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("python -m parity.textbook_lockstep", description=__doc__)
    parser.add_argument("model", nargs="?", choices=[*MODELS, "all"], default="all")
    chosen = parser.parse_args(arguments).model
    checks = verdict.checks_in([compare(name) for name in MODELS if chosen in (name, "all")])
    for check in checks:
        say(f"{'passed' if check.passed else 'FAILED'}  {check}")
    return int(not all(check.passed for check in checks))


if __name__ == "__main__":
    with clear_errors():
        sys.exit(main(sys.argv[1:]))
