"""What the pretrained EfficientNetB0 sees in each image."""

from typing import NamedTuple

import numpy as np

from minidl.applications import EfficientNetB0
from minidl.training.model import Model

# Means of a middle layer tell one photo from another far better than the last layer's do, which
# were trained to forget everything but the subject.
_DESCRIPTOR = "block6a_se_squeeze"


class Features(NamedTuple):
    """Two summaries of each image, from one pass."""

    subject: np.ndarray  # (N, 1280), for classifying
    descriptors: np.ndarray  # (N, 672), for finding variants of one photo


def base_size(shapes: np.ndarray) -> int:
    """The side at which the base sees images of these `shapes`: small ones need fewer pixels."""
    typical = np.median(shapes.max(axis=1))
    return int(np.clip(32 * np.ceil(2 * typical / 32), 96, 224))


def pretrained_base(size: int, weights: str) -> Model:
    """The base, from images (size, size, 3) in 0-255 to 1280 features."""
    return EfficientNetB0(False, weights, input_shape=(size, size, 3), pooling="avg")


def for_prototypes(features: np.ndarray) -> np.ndarray:
    """The features, rotated so that each is spread over all the coordinates.

    As they come, most are near zero and a few are large. L1 distance then drowns the few in the
    many, which would make the baseline needlessly easy to beat.
    """
    from scipy.fft import dct

    return dct(features, norm="ortho")


def extract_features(base: Model, images: np.ndarray) -> Features:
    """Pass uint8 `images` through the base."""
    both = Model(base.inputs, [base.output, base.get_layer(_DESCRIPTOR).output])
    return Features(*both.predict(images))
