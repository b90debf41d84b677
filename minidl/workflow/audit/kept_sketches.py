"""The search's sketches and verdicts, kept beside the features: they are most of its time."""

import hashlib
import json
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from minidl.data.related import candidates, matching, neighbours, search, sketches
from minidl.data.related.sketches import THUMBNAIL, Sketch, read_sketches
from minidl.support.version import __version__
from minidl.workflow.recipes.feature_cache import FeatureCache

MOST_KEPT = 10_000  # a sketch takes 25 kB, so many more would push the features out of the cache
_HEADER = struct.Struct("<16s3I")  # the digest, the grey copy's height and width, the keypoints


def kept_sketches(paths: Sequence[Path], digests: Sequence[str]) -> dict[int, Sketch]:
    """`read_sketches`, from the cache for the files whose `digests` it has seen."""
    if len(paths) > MOST_KEPT:
        return read_sketches(paths)
    method = _method(sketches)
    cache, keys = FeatureCache(), [method + digest.encode() for digest in digests]
    found = {row: _unpacked(value) for row, value in cache.get(keys)}
    if missing := [row for row in range(len(paths)) if row not in found]:
        made = {missing[at]: one for at, one in read_sketches([paths[r] for r in missing]).items()}
        cache.put({keys[row]: _packed(sketch) for row, sketch in made.items()})
        found |= made
    return dict(sorted(found.items()))


@contextmanager
def kept_verdicts(digests: Sequence[str]) -> Iterator[dict[str, Any]]:
    """What an earlier search of these files found in each pair, whatever their labels were."""
    cache, files = FeatureCache(), "".join(sorted(digests)).encode()
    key = (
        _method(sketches, candidates, neighbours, matching, search) + hashlib.sha256(files).digest()
    )
    verdicts = json.loads(dict(cache.get([key])).get(0, "{}"))
    yield verdicts
    cache.put({key: json.dumps(verdicts).encode()})


def _method(*modules: ModuleType) -> bytes:
    """A digest of the code that a result depends on."""
    code = b"".join(Path(str(module.__file__)).read_bytes() for module in modules)
    return hashlib.sha256(__version__.encode() + code).digest()[:16]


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
