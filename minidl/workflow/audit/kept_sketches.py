"""The search's sketches, kept beside the features: making them is most of the search's time."""

import hashlib
import struct
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from minidl.data.related import sketches
from minidl.data.related.sketches import THUMBNAIL, Sketch, read_sketches
from minidl.support.version import __version__
from minidl.workflow.recipes.feature_cache import FeatureCache

MOST_KEPT = 10_000  # a sketch takes 25 kB, so many more would push the features out of the cache
_HEADER = struct.Struct("<16s3I")  # the digest, the grey copy's height and width, the keypoints


def kept_sketches(paths: Sequence[Path], digests: Sequence[str]) -> dict[int, Sketch]:
    """`read_sketches`, from the cache for the files whose `digests` it has seen."""
    if len(paths) > MOST_KEPT:
        return read_sketches(paths)
    method = hashlib.sha256(__version__.encode() + Path(sketches.__file__).read_bytes()).digest()
    cache, keys = FeatureCache(), [method[:16] + digest.encode() for digest in digests]
    found = {row: _unpacked(value) for row, value in cache.get(keys)}
    if missing := [row for row in range(len(paths)) if row not in found]:
        made = {missing[at]: one for at, one in read_sketches([paths[r] for r in missing]).items()}
        cache.put({keys[row]: _packed(sketch) for row, sketch in made.items()})
        found |= made
    return dict(sorted(found.items()))


def _packed(sketch: Sketch) -> bytes:
    header = _HEADER.pack(sketch.digest.encode(), *sketch.grey.shape, len(sketch.points))
    arrays = sketch.points.astype("<f4"), sketch.descriptors, sketch.grey, sketch.thumbnail
    return header + b"".join(array.tobytes() for array in arrays)


def _unpacked(value: bytes) -> Sketch:
    digest, height, width, count = _HEADER.unpack_from(value)
    body = np.frombuffer(value, np.uint8, offset=_HEADER.size).copy()
    cuts = np.cumsum([8 * count, 128 * count, height * width])
    points, descriptors, grey, thumbnail = np.split(body, cuts)
    return Sketch(
        digest.decode(),
        thumbnail.reshape(THUMBNAIL, THUMBNAIL, 3),
        grey.reshape(height, width),
        points.view("<f4").reshape(count, 2),
        descriptors.reshape(count, 128),
    )
