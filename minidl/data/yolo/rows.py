"""Telling what the long rows of an export are: polygons, or boxes with something after them.

One row cannot tell, since a box and its keypoints are as many numbers as a polygon. All can.
"""

from contextlib import suppress
from pathlib import Path

import numpy as np

from minidl.data.yolo.labels import rows_of

_FILES = 300  # that are looked at
_NEARLY_ALL = 0.9
_MARGIN = 0.02  # of the image, by which a keypoint may lie outside its box


def starts_with_box(files: list[Path]) -> bool:
    """Whether the rows are a tracker's or poses. Refuses rows that may be poses or polygons."""
    rows = []
    for file in files[:: len(files) // _FILES + 1]:
        for _, words in rows_of(file):
            with suppress(ValueError):  # reading the boxes reports it, with its line
                rows += [list(map(float, words[1:]))] if len(words) > 6 else []
    if len(set(map(len, rows))) != 1:
        return False
    table = np.array(rows)
    box, rest = table[:, :4], table[:, 4:]
    if rest.shape[1] == 2 and (rest[:, 1] == rest[:, 1].round()).all():
        return True  # a confidence and a track's number
    if rest.shape[1] % 3 == 0:  # x, y and a visibility or a confidence for each keypoint
        points = rest.reshape(len(rows), -1, 3)
        if np.isin(points[..., 2], (0, 1, 2)).all() or _look_like_poses(box, points[..., :2]):
            return True
    if rest.shape[1] % 2 == 0 and _look_like_poses(box, rest.reshape(len(rows), -1, 2)):
        raise ValueError(
            f"The rows of {files[0].parent} can be read in two ways: as a box and its keypoints, "
            f"or as a polygon. Say which in data.yaml: 'kpt_shape: [{rest.shape[1] // 2}, 2]' for "
            "keypoints, or 'task: segment' for polygons."
        )
    return False


def _look_like_poses(box: np.ndarray, points: np.ndarray) -> bool:
    """Whether the points (N, K, 2) lie in the boxes (N, 4) as keypoints do. (0, 0) is unseen."""
    centre, size = box[:, :2], box[:, 2:]
    offsets = np.where(points.any(axis=2, keepdims=True), points - centre[:, None], 0)
    inside = (np.abs(offsets) <= size[:, None] / 2 + _MARGIN).all(axis=(1, 2))
    inside &= (np.abs(centre - 0.5) + size / 2 <= 0.5 + _MARGIN).all(axis=1)
    # A small polygon's first two corners also make a box around the others, but a huge one, and
    # one that holds its second corner too.
    filled = (np.ptp(offsets, axis=1) > size / 3).all(axis=1)
    apart = (np.abs(size - centre) > size / 2).any(axis=1)
    return bool(inside.mean() >= _NEARLY_ALL and (filled | apart).mean() > 0.5)
