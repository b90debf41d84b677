"""Whether two thumbnails show one picture: lay one over the other, and compare their fine detail.

Two photos of like subjects can agree in outline. Only a copy also agrees in the texture of most of
its patches, however it was turned, mirrored, sheared, brightened or compressed.
"""

from functools import cache

import numpy as np

SIDE = 48  # of a thumbnail

_PATCH = 6
_MARGIN = 6  # turning a picture fills its corners and edges with black or with reflections
_FLAT = 0.6  # grey levels; a patch with less detail than this is evidence of nothing
_SAME_DETAIL = 0.9
_SAME_PIXELS = 0.995
_CENTRE = (SIDE - 1) / 2


def thumbnails(images: np.ndarray) -> np.ndarray:
    """uint8 images (N, height, width, 3), shrunk to (N, SIDE, SIDE, 3)."""
    from PIL import Image

    if images.shape[1:3] == (SIDE, SIDE):
        return images
    small = np.empty((len(images), SIDE, SIDE, 3), np.uint8)
    for row, image in enumerate(images):
        small[row] = np.asarray(
            Image.fromarray(image).resize((SIDE, SIDE), Image.Resampling.BILINEAR)
        )
    return small


def same_picture(a: np.ndarray, b: np.ndarray, textured: bool = True) -> bool:
    """Whether thumbnail `b` is a copy of `a`. Enlarged icons and digits are not `textured`."""
    agreement = detail_agreement(a.mean(axis=2), b.mean(axis=2)) if textured else None
    if agreement is not None:
        return agreement > _SAME_DETAIL
    # Any two discs on white can be laid over each other, so plain pictures must match as they are.
    turns = np.stack([np.rot90(side, turn) for side in (b, b[:, ::-1]) for turn in range(4)])
    turns = _unit((turns - b.mean(axis=(0, 1))).reshape(8, -1))
    return bool((turns @ _unit((a - a.mean(axis=(0, 1))).ravel())).max() > _SAME_PIXELS)


def detail_agreement(a: np.ndarray, b: np.ndarray) -> float | None:
    """The correlation that four in five patches of two grey thumbnails reach, once aligned.

    None if most patches are flat.
    """
    from scipy.ndimage import gaussian_filter, morphological_gradient

    (sharp_a, soft_a, blurred_a), (sharp_b, soft_b, blurred_b) = (
        [gaussian_filter(grey, sigma) for sigma in (0.7, 1.5, 3)] for grey in (a, b)
    )
    points, poses, disc, turned_discs = _geometry()
    fits = _unit(blurred_b.ravel()[turned_discs]) @ _unit(blurred_a.ravel()[disc])
    detail_a = _patches(_inner(sharp_a - soft_a))
    # A patch that is partly of one exact colour holds a drawn edge, which any like shape matches.
    grainy = _patches(_inner(morphological_gradient(a, 3) > 0.5)).mean(axis=1) > 0.9
    best = None
    for pose in poses[np.argsort(-fits)[:3]]:
        pose = _refined(pose, blurred_a, blurred_b)
        pose = _refined(pose, sharp_a - blurred_a, sharp_b - blurred_b)
        detail_b = _patches(_sample(sharp_b - soft_b, pose @ points))
        busy = grainy & (np.minimum(detail_a.std(axis=1), detail_b.std(axis=1)) > _FLAT)
        if busy.mean() >= 0.5:
            correlations = (_unit(detail_a[busy]) * _unit(detail_b[busy])).sum(axis=1)
            best = max(best or 0.0, float(np.quantile(correlations, 0.2)))
            if best > _SAME_DETAIL:
                break
    return best


@cache
def _geometry() -> tuple[np.ndarray, ...]:
    """The inner points (y, x, 1) about the centre, and the turns and mirrorings to start from.

    Also where a disc of pixels lies, as it is and under each of those poses.
    """
    y, x = (_inner(axis - _CENTRE) for axis in np.indices((SIDE, SIDE)))
    points = np.stack([y, x, np.ones_like(x)])
    poses = np.array(
        [
            [[np.cos(angle), -np.sin(angle) * hand, 0], [np.sin(angle), np.cos(angle) * hand, 0]]
            for hand in (1, -1)
            for angle in np.radians(np.arange(0, 360, 10))
        ]
    )
    disc = points[:, np.hypot(y, x) < _CENTRE - _MARGIN][:, ::3]
    places = np.rint(poses @ disc + _CENTRE).astype(int)
    pixels = places[:, 0] * SIDE + places[:, 1]
    return points, poses, pixels[0], pixels


def _refined(pose: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Improve the affine map (2, 3) from `a` to `b` by Gauss-Newton steps (Lucas and Kanade)."""
    points = _geometry()[0]
    target = _inner(a)
    slopes = np.concatenate([_inner(slope) * points for slope in np.gradient(a)])
    slopes /= max(float(np.linalg.norm(target - target.mean())), 1e-6)
    solver = np.linalg.solve(slopes @ slopes.T + 1e-6 * np.eye(6), slopes)
    target = _unit(target)
    for _ in range(8):
        step = (solver @ (target - _unit(_sample(b, pose @ points)))).reshape(2, 3)
        pose = pose + pose[:, :2] @ step
        if np.abs(step @ (_CENTRE, _CENTRE, 1)).max() < 0.03:
            break
    return pose


def _inner(grey: np.ndarray) -> np.ndarray:
    return grey[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN].ravel()


def _sample(grey: np.ndarray, places: np.ndarray) -> np.ndarray:
    from scipy.ndimage import map_coordinates

    return map_coordinates(grey, places + _CENTRE, order=1)


def _patches(inner: np.ndarray) -> np.ndarray:
    across = (SIDE - 2 * _MARGIN) // _PATCH
    return inner.reshape(across, _PATCH, across, _PATCH).swapaxes(1, 2).reshape(across**2, -1)


def _unit(rows: np.ndarray) -> np.ndarray:
    """Rows of mean 0 and length 1, whose products are correlations."""
    rows = rows - rows.mean(axis=-1, keepdims=True)
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-6)
