"""A run's results in brief: for each kind of work, the mean ratio and the lowest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from statistics import geometric_mean

from parity.bench.measuring import Result
from parity.bench.networks import SMALL


@dataclass(frozen=True)
class Work:
    """The rows that match `patterns`, and the sides that they are compared with."""

    title: str
    patterns: Sequence[str]
    sides: Sequence[str]


@dataclass(frozen=True)
class Summary:
    work: Work
    mean: float  # geometric
    lowest: float
    lowest_row: str
    rows: int  # how many of the work's rows were measured,
    of_rows: int  # out of how many


TRAINERS, ALL = ("keras", "torch"), ("keras", "torch", "onnx")
_OTHERS = [network for network in SMALL if network != "ball"]
_TRANSFER = ["b0/predict/32", "b0/train/32", "b0-top20/train/32"]

WORKS = [
    Work("Ball CNN, training", ["ball/train/32"], TRAINERS),
    Work("The same with AVX2 forced", ["avx2/ball/train/32"], TRAINERS),
    Work("Other small networks, training", [f"{one}/train/*" for one in _OTHERS], TRAINERS),
    Work("Small networks, prediction at batch 32", [f"{one}/predict/32" for one in SMALL], ALL),
    Work("Small networks, one image", [f"{one}/predict/1" for one in SMALL], ALL),
    Work("U-Net, training", ["unet/train/32"], TRAINERS),
    Work("Small transformer, training", ["vit/train/32"], TRAINERS),
    Work("VGG16, prediction", ["vgg16/predict/*"], ALL),
    Work("ResNet50, prediction", ["resnet50/predict/*"], ALL),
    Work("B0, prediction and both phases of transfer learning", _TRANSFER, ["keras"]),
    Work("DINOv2, prediction", ["dinov2-*/predict/*"], ["torch"]),
    Work("Reading JPEGs", ["io/*-jpegs"], ["keras"]),
    Work("A Keras ball script, imports swapped", ["run/ball-script"], ["keras"]),
]


def summaries(results: Sequence[Result], all_rows: Sequence[str]) -> Iterator[Summary]:
    """One for each kind of work that has results. A row counts only if all its sides ran."""
    for work in WORKS:
        names = [name for name in all_rows if any(fnmatchcase(name, p) for p in work.patterns)]
        ratios = {
            result.row.name: ratio
            for result in results
            if result.row.name in names and set(work.sides) <= set(result.figures)
            if (ratio := result.ratio(work.sides)) is not None
        }
        if ratios:
            lowest, mean = min(ratios, key=ratios.__getitem__), geometric_mean(ratios.values())
            yield Summary(work, mean, ratios[lowest], lowest, len(ratios), len(names))
