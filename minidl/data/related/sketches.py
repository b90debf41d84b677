"""The little that the search keeps of each image: two small copies, and its keypoints."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from minidl.data.images import image_shape, read_picture, with_longer_side
from minidl.data.loading import empty_images, for_each_file

if TYPE_CHECKING:
    from PIL.Image import Image

_LEAST, SIDE = 64, 128  # the longer side of the grey copy; a smaller image is enlarged
THUMBNAIL = 24
KEYPOINTS = 96  # at most


class Sketch(NamedTuple):
    """A keypoint is a spot that can be found again after a turn or a zoom (Lowe's SIFT)."""

    digest: str  # of the pixels, so it survives renaming and moving
    thumbnail: np.ndarray  # (THUMBNAIL, THUMBNAIL, 3)
    grey: np.ndarray  # in the image's own proportions; empty if it is smaller than the thumbnail
    points: np.ndarray  # (K, 2): x and y in `grey`, the strongest first
    descriptors: np.ndarray  # (K, 128): what the surroundings of each point look like


def read_sketches(paths: Sequence[Path]) -> dict[int, Sketch]:
    """The sketch of each readable file, by its row."""
    # These two are most of the memory, and go to disk if they are large.
    greys = empty_images((len(paths), SIDE, SIDE))
    descriptors = empty_images((len(paths), KEYPOINTS, 128))

    def read(row: int) -> Sketch:
        shape = image_shape(paths[row])
        picture = read_picture(paths[row], with_longer_side(shape, min(2 * SIDE, max(shape))))
        plain = _without_keypoints(picture)
        height, width = with_longer_side(shape, np.clip(max(shape), _LEAST, SIDE))
        if min(*shape, height, width) < THUMBNAIL:
            return plain
        grey = greys[row, :height, :width]
        grey[:] = _resized(np.asarray(picture.convert("L")), height, width)
        points, found = _keypoints(grey)
        described = descriptors[row, : len(points)]
        described[:] = found
        return plain._replace(grey=grey, points=points.astype(np.float32), descriptors=described)

    with one_opencv_thread():
        return for_each_file(read, paths, "Looking for related images")[0]


def plain_sketch(pixels: np.ndarray) -> Sketch:
    """The sketch of an image in memory, (height, width, channels), without the costly keypoints."""
    from PIL import Image

    colours = pixels[..., 0] if pixels.shape[2] == 1 else pixels
    return _without_keypoints(Image.fromarray(colours).convert("RGB"))


def _without_keypoints(picture: "Image") -> Sketch:
    from PIL.Image import Resampling

    return Sketch(
        hashlib.sha256(picture.tobytes()).hexdigest()[:16],
        np.asarray(picture.resize((THUMBNAIL, THUMBNAIL), Resampling.BILINEAR)),
        np.empty((0, 0), np.uint8),
        np.empty((0, 2), np.float32),
        np.empty((0, 128), np.uint8),
    )


@contextmanager
def one_opencv_thread() -> Iterator[None]:
    """OpenCV's own threads gain nothing on such small images, and know no limit of the user's."""
    import cv2

    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(before)


def _resized(grey: np.ndarray, height: int, width: int) -> np.ndarray:
    import cv2

    if height > len(grey):
        return cv2.resize(grey, (width, height), interpolation=cv2.INTER_CUBIC)
    if max(grey.shape) >= 100:  # a median takes out specks of noise, and a smaller image's detail
        grey = cv2.medianBlur(grey, 3)
    return cv2.resize(grey, (width, height), interpolation=cv2.INTER_AREA)


def _keypoints(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    import cv2

    sift = cv2.SIFT.create(2 * KEYPOINTS, contrastThreshold=0.01)
    found, descriptors = sift.detectAndCompute(grey, None)
    if not found:
        return np.empty((0, 2)), np.empty((0, 128))
    order = np.argsort([-point.response * point.size for point in found])[:KEYPOINTS]
    # Square roots keep a few strong edges from deciding alone (RootSIFT).
    shares = descriptors[order] / np.maximum(descriptors[order].sum(axis=1, keepdims=True), 1)
    return np.array([found[at].pt for at in order]), np.minimum(512 * np.sqrt(shares), 255)


def mirrored(descriptors: np.ndarray) -> np.ndarray:
    """The descriptors that the same points have in the mirror image.

    Each is 4 × 4 cells of 8 directions, so the rows of cells and the directions change order.
    """
    cells = descriptors.reshape(-1, 4, 4, 8)
    return cells[:, ::-1, :, -np.arange(8)].reshape(-1, 128)
