"""Whether two images show one picture: lay one over the other, and compare their fine detail.

Keypoints say how to lay them. That is no proof, since a caption, a logo or a backdrop gives
matching keypoints too. Only a copy also agrees nearly everywhere that the two overlap.
"""

from typing import Literal

import numpy as np

from minidl.data.related.neighbours import unit
from minidl.data.related.sketches import Sketch, mirrored

_SAME_PIXELS = 0.995  # the correlation of two thumbnails
_SAME_SPOT = 0.8  # their largest difference, in standard deviations of their pixels
_MATCHES = 5  # keypoints that must agree on one affine map; any three do
_PATCH = 8  # pixels a side
_FLAT = 1.0  # grey levels; a patch with less detail than this is evidence of nothing
_AGREES, _DIFFERS = 0.7, 0.4  # the correlation of two patches
_PATCHES = 14  # that must agree
_MIDDLE = 0.42  # the radius of a picture's middle, as a share of its side


def likeness(a: Sketch, b: Sketch, tolerance: float = 0.08) -> Literal["copy", "scene"] | None:
    """The answer is "copy" if `b` is `a`, however turned, mirrored, cropped or compressed.

    `tolerance` is the share of the patches that may differ, as they do under an added caption.
    It is "scene" if much agrees and much differs, as in two frames between which things have moved.
    """
    # Any two discs on white can be laid over each other, so plain pictures must match as they are.
    if _same_thumbnail(a.thumbnail, b.thumbnail):
        return "copy"
    if (pose := _pose(a, b)) is None:
        return None
    correlations = _patch_correlations(a.grey, b.grey, pose)
    count, agree = len(correlations), (correlations > _AGREES).sum()
    if agree >= max(_PATCHES, count / 2) and (correlations < _DIFFERS).mean() <= tolerance:
        return "copy"
    return "scene" if agree >= max(10, 0.4 * count) else None


def _same_thumbnail(a: np.ndarray, b: np.ndarray) -> bool:
    first, second = (x - x.mean(axis=(0, 1), dtype=np.float32) for x in (a, b))
    turns = np.stack([np.rot90(x, turn) for x in (second, second[:, ::-1]) for turn in range(4)])
    ours, theirs = unit(first.ravel()), unit(turns.reshape(8, -1))
    best = theirs[(theirs @ ours).argmax()]
    # On a fixed backdrop, a small subject hardly moves the correlation. It shows in one spot.
    spot = np.abs(best - ours).max() * len(ours) ** 0.5
    return bool(best @ ours > _SAME_PIXELS and spot < _SAME_SPOT)


def _pose(a: Sketch, b: Sketch) -> np.ndarray | None:
    """The affine map (2, 3) from `a` to `b` on which most keypoints agree, found by RANSAC."""
    import cv2

    if min(len(a.points), len(b.points)) < _MATCHES:
        return None
    best, most = None, _MATCHES - 1
    ours = unit(a.descriptors.astype(np.float32))
    theirs = unit(b.descriptors.astype(np.float32))
    for cosines in (ours @ theirs.T, ours @ mirrored(theirs).T):
        partner = cosines.argmax(axis=1)
        mutual = cosines.argmax(axis=0)[partner] == np.arange(len(partner))
        rows = np.flatnonzero(mutual & (cosines.max(axis=1) > 0.9))
        if len(rows) > most:
            pose, agree = cv2.estimateAffine2D(
                a.points[rows], b.points[partner[rows]], ransacReprojThreshold=2, maxIters=150
            )
            if pose is not None and agree.sum() > most and _plausible(pose):
                best, most = pose, agree.sum()
    return best


def _plausible(pose: np.ndarray) -> bool:
    """Whether an editor might have made this map. Chance matches often squash all to a line."""
    if not np.isfinite(pose).all():
        return False
    longest, shortest = np.linalg.svd(pose[:, :2], compute_uv=False)
    return bool(shortest > 0.3 and longest < min(3.3, 2.2 * shortest))


def _patch_correlations(a: np.ndarray, b: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """Lay `b` over `a`, and correlate the detail of each patch in which there is some."""
    import cv2

    if abs(np.linalg.det(pose[:, :2])) < 1:  # compare at the coarser of the two scales
        a, b, pose = b, a, cv2.invertAffineTransform(pose)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    laid = cv2.warpAffine(b, pose, a.shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)
    both = np.dstack([a, laid]).astype(np.float32)
    detail = _patches(cv2.GaussianBlur(both, (0, 0), 0.9) - cv2.GaussianBlur(both, (0, 0), 2))
    detail -= detail.mean(axis=2, keepdims=True)
    strength = np.sqrt((detail**2).mean(axis=2))
    correlations = (detail[0] * detail[1]).mean(axis=1) / np.maximum(strength.prod(axis=0), 1e-6)

    # A patch that is mostly of one exact colour is empty canvas. One that is partly so holds a
    # drawn edge, which any like shape would match, so it counts only if it does not agree.
    even = cv2.morphologyEx(both, cv2.MORPH_GRADIENT, np.ones((3, 3))) == 0
    blank = _patches(even).mean(axis=2).max(axis=0)
    telling = (strength.max(axis=0) > _FLAT) & (blank < np.where(correlations > _AGREES, 0.1, 0.5))
    return correlations[telling & _in_view(a.shape, b.shape, pose)]


def _patches(both: np.ndarray) -> np.ndarray:
    """(height, width, 2) as (2, patches, pixels)."""
    down, across = np.array(both.shape[:2]) // _PATCH
    grid = both[: down * _PATCH, : across * _PATCH].reshape(down, _PATCH, across, _PATCH, 2)
    return grid.transpose(4, 0, 2, 1, 3).reshape(2, down * across, -1)


def _in_view(a: tuple[int, ...], b: tuple[int, ...], pose: np.ndarray) -> np.ndarray:
    """Which patches to compare. Turning or shifting a picture fills its rim with something else."""
    y, x = (np.indices((a[0] // _PATCH, a[1] // _PATCH)).reshape(2, -1) + 0.5) * _PATCH
    in_a = np.column_stack([x, y]) / a[::-1] - 0.5
    in_b = (np.column_stack([x, y]) @ pose[:, :2].T + pose[:, 2]) / b[::-1] - 0.5
    if np.abs(in_a - in_b).max() < 0.02:
        return np.ones(len(x), bool)
    return np.maximum(np.hypot(*in_a.T), np.hypot(*in_b.T)) < _MIDDLE
