"""The ways in which people multiply a data set before they share it."""

import numpy as np
from PIL import Image, ImageEnhance
from scipy.ndimage import affine_transform

from tests.workflow.photos import photo


def on_canvases(image, rng):
    """Grey; turned both ways and sheared onto larger black canvases; brightened; speckled."""
    grey = image.convert("L")
    (width, height), smooth = grey.size, Image.Resampling.BILINEAR
    shear = (1, 0.3, -0.3 * height, 0, 1, 0)
    speckled, chance = np.array(grey), rng.random((height, width))
    speckled[chance < 0.025], speckled[chance > 0.975] = 0, 255
    return [
        grey,
        grey.rotate(30, smooth, expand=True),
        grey.rotate(-30, smooth, expand=True),
        grey.transform((int(width + 0.3 * height), height), Image.Transform.AFFINE, shear, smooth),
        ImageEnhance.Brightness(grey).enhance(1.5),
        Image.fromarray(speckled),
    ]


def augmented(image, rng):
    """A random turn, zoom, shift and mirroring, with the edge pixels drawn out as Keras does."""
    pixels, angle = np.array(image), np.radians(rng.uniform(-40, 40))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    matrix = turn * rng.uniform(0.8, 1.2, 2) * (1, rng.choice([-1, 1]))
    centre = np.array(pixels.shape[:2]) / 2
    offset = centre * (1 + rng.uniform(-0.4, 0.4, 2)) - matrix @ centre
    planes = [
        affine_transform(plane, matrix, offset, order=1, mode="nearest")
        for plane in pixels.transpose(2, 0, 1)
    ]
    return Image.fromarray(np.dstack(planes))


def clip_frames(clips, frames):
    """Each clip has a colour of its own. No two frames share any detail, so none is a copy."""
    rng = np.random.default_rng(0)
    turns = 2 * np.pi * (np.arange(clips)[:, None] / clips + np.arange(3) / 3)
    return [photo(rng, tint) for tint in 50 * np.cos(turns) for _ in range(frames)]
