"""A quick search between a training and a validation set that were read apart, for `fit`.

The whole search would take longer than many a training does. So this one starts from the pixels in
memory, and finds keypoints only for a sample of validation and the images that look most like it.
It therefore finds only a part of what `minidl check` does.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from minidl.data.related.dividing import leaked
from minidl.data.related.looks import look
from minidl.data.related.search import find_related
from minidl.data.related.sketches import Sketch, plain_sketch, read_sketches

_MOST_TRAINING, _MOST_VALIDATION = 3000, 1000  # past these, the rest are only tested for equality
_PROBES, _PARTNERS = 40, 4  # validation images that get keypoints, and training images for each
_LEAST_SIDE = 96  # smaller images train so quickly that keypoints would be most of the wait

T = TypeVar("T")

_latest: dict[int, dict[str, str]] = {}  # a script may call `fit` again and again


class Seen(NamedTuple):
    """A file, the name of its class, and its uint8 pixels as the model gets them."""

    path: str
    label: str
    pixels: np.ndarray

    @property
    def line(self) -> bytes:
        """One line of pixels, which tells nearly all images apart."""
        return self.pixels[len(self.pixels) // 2].tobytes()


def overlap(training: list[Seen], validation: list[Seen]) -> dict[str, str]:
    """For each validation file that is found to have one, a related training file."""
    training, validation = (
        sorted(one, key=lambda seen: seen.path) for one in (training, validation)
    )
    key = hash((len(training), *((one.path, one.label, one.line) for one in training + validation)))
    if key not in _latest:
        found = _related(_some(training, _MOST_TRAINING), _some(validation, _MOST_VALIDATION))
        _latest.clear()
        _latest[key] = found | _identical(training, validation)
    return _latest[key]


def _some(items: Sequence[T], most: int) -> list[T]:
    """At most so many, evenly spread."""
    return list(items[:: (len(items) - 1) // most + 1])


def _identical(training: list[Seen], validation: list[Seen]) -> dict[str, str]:
    lines = {one.line for one in validation}
    known = {hash(one.pixels.tobytes()): one.path for one in training if one.line in lines}
    twins = ((one.path, known.get(hash(one.pixels.tobytes()))) for one in validation if known)
    return {path: twin for path, twin in twins if twin}


def _related(training: list[Seen], validation: list[Seen]) -> dict[str, str]:
    paths, classes, images = zip(*training, *validation, strict=True)
    files, count = [Path(path) for path in paths], len(training)
    sketches = dict(enumerate(map(plain_sketch, images)))
    if min(images[0].shape[:2]) >= _LEAST_SIDE:
        rows = _probed(sketches, count)
        for at, full in read_sketches([files[row] for row in rows]).items():
            plain = sketches[rows[at]]
            sketches[rows[at]] = full._replace(digest=plain.digest, thumbnail=plain.thumbnail)
    names, labels = np.unique(classes, return_inverse=True)
    related = find_related(files, labels, names.tolist(), sketches=sketches)
    splits = np.where(np.arange(len(files)) < count, "train", "validation")
    copy_sets, sources = related.copy_sets, related.sources
    copies = dict(zip(copy_sets, paths[:count], strict=False))
    frames = dict(zip(sources, paths[:count], strict=False))
    return {
        paths[row]: copies.get(copy_sets[row]) or frames[sources[row]]
        for row in np.flatnonzero(leaked(related, splits))
    }


def _probed(sketches: dict[int, Sketch], training: int) -> list[int]:
    looks = np.array([look(sketch.thumbnail) for sketch in sketches.values()])
    probes = _some(range(training, len(looks)), _PROBES)
    gaps = np.square(looks[:training]).sum(axis=1) - 2 * looks[probes] @ looks[:training].T
    return np.union1d(probes, np.argsort(gaps, axis=1)[:, :_PARTNERS]).tolist()
