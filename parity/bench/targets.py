"""The speed targets, and whether a run's results meet them."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from parity.bench.measuring import Result
from parity.bench.networks import SMALL

Measure = Callable[[Result], float | None]


def speed(*sides: str) -> Measure:
    """minidl's speed over that of the fastest of `sides`, all of which must have run."""
    return lambda result: result.ratio(sides) if set(sides) <= set(result.figures) else None


def memory_over_keras(result: Result) -> float | None:
    ours, theirs = (result.figures.get(side) for side in ("minidl", "keras"))
    if ours and theirs and ours.megabytes and theirs.megabytes:
        return ours.megabytes / theirs.megabytes
    return None


def extra_seconds(result: Result) -> float | None:
    ours, baseline = (result.figures.get(side) for side in ("minidl", "baseline"))
    return ours.seconds - baseline.seconds if ours and baseline else None


@dataclass(frozen=True)
class Target:
    """On the rows that match `patterns`, the worst `measure`, or the mean, must reach `bound`."""

    title: str
    patterns: Sequence[str]
    measure: Measure
    bound: float
    at_most: bool = False
    mean: bool = False
    unit: str = "×"


@dataclass(frozen=True)
class Verdict:
    target: Target
    value: float
    worst_row: str
    rows: int  # how many of the target's rows were measured,
    of_rows: int  # out of how many

    @property
    def met(self) -> bool:
        bound = self.target.bound
        return self.value <= bound if self.target.at_most else self.value >= bound


PEERS, KERAS, BASELINE = speed("keras", "torch"), speed("keras"), speed("baseline")
_TRAINING = [f"{network}/train/*" for network in SMALL if network != "ball"]
_PREDICTION = [f"{network}/predict/*" for network in SMALL]
_TRANSFER = ["b0/predict/32", "b0/train/32", "b0-top20/train/32"]
_UNFROZEN = ["b0-unfrozen/train/32", "b0-scratch/train/32"]

TARGETS = [
    Target("Ball CNN training, against the fastest peer", ["ball/train/32"], PEERS, 3.5),
    Target("The same with AVX2 forced", ["avx2/ball/train/32"], PEERS, 2.5),
    Target("Other small networks, training: geometric mean", _TRAINING, PEERS, 2, mean=True),
    Target("Other small networks, training: worst", _TRAINING, PEERS, 1.2),
    Target("Small networks, prediction: geometric mean", _PREDICTION, PEERS, 2, mean=True),
    Target("Small networks, prediction: worst", _PREDICTION, PEERS, 1),
    Target("B0 prediction, against Keras", _TRANSFER[:1], KERAS, 3.5),
    Target("B0 phase 1, against Keras", _TRANSFER[1:2], KERAS, 3.5),
    Target("B0 phase 2, against Keras", _TRANSFER[2:], KERAS, 3.5),
    Target("B0 prediction, against ONNX Runtime", _TRANSFER[:1], speed("onnx"), 1.3),
    Target("B0 unfrozen, against Keras", _UNFROZEN, KERAS, 2),
    Target("B0 unfrozen, memory over Keras's", _UNFROZEN, memory_over_keras, 1, at_most=True),
    Target("DINOv2 prediction, against PyTorch", ["dinov2-*/predict/*"], speed("torch"), 1.15),
    Target("Small transformer, training", ["vit/train/32"], PEERS, 1.3),
    Target("Ball script, against Keras", ["run/ball-script"], KERAS, 4),
    Target("Ball script, memory over Keras's", ["run/ball-script"], memory_over_keras, 0.5, True),
    Target("First run ever of the ball lesson, against the Keras script", ["first/ball"], KERAS, 1),
    Target("First B0 prediction: compiling", ["first/b0"], extra_seconds, 20, True, unit=" s"),
    Target("Start-up beyond `import numpy`", ["start/*"], extra_seconds, 0.2, True, unit=" s"),
    Target("Two threads against one", ["threads/*"], BASELINE, 1.6),
    Target("Two threads beside a busy process, against one thread", ["busy/*"], BASELINE, 0.9),
    Target("Ten times the images: speed per image", ["scale/tenfold"], BASELINE, 0.85),
]  # fmt: skip


def verdicts(results: Sequence[Result], all_rows: Sequence[str]) -> Iterator[Verdict]:
    """A verdict on each target that any of `results` bears on."""
    for target in TARGETS:
        names = [name for name in all_rows if any(fnmatchcase(name, p) for p in target.patterns)]
        values = {
            result.row.name: value
            for result in results
            if result.row.name in names and (value := target.measure(result)) is not None
        }
        if values:
            worst = (max if target.at_most else min)(values, key=values.__getitem__)
            value = statistics.geometric_mean(values.values()) if target.mean else values[worst]
            yield Verdict(target, value, worst, len(values), len(names))
