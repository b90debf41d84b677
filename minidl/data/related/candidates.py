"""The pairs that are worth a close look, the likeliest first. There is no time for all pairs."""

from collections.abc import Sequence

import numpy as np

from minidl.data.related.neighbours import nearest
from minidl.data.related.sketches import THUMBNAIL, Sketch, mirrored

Pairs = list[tuple[int, int]]

_VOTERS = 48  # of each image's keypoints
_WIDTH = 32  # numbers that are kept of a descriptor
_PARTNERS = 6  # of each image, at most
_SAME_OUTLINE = 0.97
_CROWD = 24  # an image's 24th nearest neighbour shows how close unrelated images come to it
_STANDS_OUT = 0.45  # a look-alike covers this share of the way from that crowd to identity


def sharing_keypoints(sketches: Sequence[Sketch]) -> Pairs:
    """Each keypoint votes for the three images that hold the points most like it."""
    from scipy.sparse import coo_array

    owners = np.repeat(np.arange(len(sketches)), [len(s.points[:_VOTERS]) for s in sketches])
    if not len(owners):
        return []
    vectors = _shortened([sketch for sketch in sketches if len(sketch.points)])
    neighbours, cosines = nearest(vectors, 4, owners, leaf=256)
    # A vote counts by its lead over the fourth, so that a common corner counts for little.
    lead = (cosines[:, :3] - cosines[:, 3:]) / (1.02 - cosines[:, 3:])
    weights = (0.1 + lead**2) * (cosines[:, :3] > 0.8)
    places = owners.repeat(3), owners[neighbours[:, :3]].ravel()
    votes = coo_array((weights.ravel(), places), shape=(len(sketches),) * 2)
    votes = (votes + votes.T).tocoo()
    order = np.lexsort([-votes.data, votes.row])
    first, second, total = votes.row[order], votes.col[order], votes.data[order]
    rank = np.arange(len(first)) - np.searchsorted(first, first)
    return _above(0.5, first, second, total * (rank < _PARTNERS))


def _shortened(sketches: Sequence[Sketch]) -> np.ndarray:
    """The voters' descriptors along their main axes, in a form that mirroring leaves as it is."""

    def either_way(sketch: Sketch) -> np.ndarray:
        plain = sketch.descriptors[:_VOTERS].astype(np.float32)
        mirror = mirrored(plain)
        return np.hstack([(plain + mirror)[:, :64], np.abs(plain - mirror)[:, 64:]])

    sample = np.concatenate([either_way(s) for s in sketches[:: 1 + len(sketches) // 300]])
    centre = sample.mean(axis=0)
    variances, axes = np.linalg.eigh((sample - centre).T @ (sample - centre))
    axes = axes[:, -_WIDTH:] / (variances[-_WIDTH:] + 1e-3 * variances[-1] + 1) ** 0.25
    return np.concatenate([(either_way(sketch) - centre) @ axes for sketch in sketches])


def same_outline(sketches: Sequence[Sketch]) -> Pairs:
    """Pairs with like cosine spectra, whose magnitudes no mirroring or quarter turn changes.

    This finds the copies of pictures that are too small or too plain to have keypoints.
    """
    from scipy.fft import dct

    waves = np.arange(12)
    basis = dct(np.eye(THUMBNAIL, dtype=np.float32), axis=0, norm="ortho")[waves]
    spectra = np.abs([basis @ s.thumbnail.mean(2, dtype=np.float32) @ basis.T for s in sketches])
    spectra *= np.hypot(waves[:, None], waves)  # or the few slowest waves would decide alone
    turned, upper = spectra.swapaxes(1, 2), waves[:, None] <= waves
    outlines = np.where(upper, spectra + turned, np.abs(spectra - turned))
    neighbours, cosines = nearest(outlines.reshape(len(sketches), -1), 2)
    return _above(_SAME_OUTLINE, np.arange(len(sketches)).repeat(2), neighbours, cosines)


def standing_out(features: np.ndarray) -> Pairs:
    """The pairs whose pretrained `features` are much more alike than either is to the crowd.

    Whitening plays down what many images share (class, lighting), and leaves what is particular to
    one. Few images give a poor covariance, so it is damped by D / N.
    """
    count, width = features.shape
    if count < 8:
        return []
    x = features - features.mean(axis=0, dtype=np.float32)
    x /= np.maximum(x.std(axis=0), 1e-6)
    variances, directions = np.linalg.eigh(x.T @ x / count)
    x = x @ (directions / np.sqrt(variances + 0.2 + 3 * width / count)).astype(np.float32)
    neighbours, cosines = nearest(x, min(_CROWD, 5 + count // 8))
    near = neighbours[:, :4]
    crowd = (cosines[:, -1:] + cosines[near, -1]) / 2
    lead = (cosines[:, :4] - crowd) / np.maximum(1 - crowd, 1e-3)
    return _above(_STANDS_OUT, np.arange(count).repeat(4), near, lead)


def _above(least: float, first: np.ndarray, second: np.ndarray, scores: np.ndarray) -> Pairs:
    order = np.argsort(-scores.ravel(), kind="stable")[: (scores > least).sum()]
    pairs = np.sort(np.column_stack([first, second.ravel()])[order])
    return list(dict.fromkeys(map(tuple, pairs.tolist())))
