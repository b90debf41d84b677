"""Drawn images, so that the lessons run with no download: crops of a pitch, and cricket batters."""

from collections.abc import Callable, Sequence

import numpy as np

from minidl.data.image_set import ImageSet
from minidl.data.loading import empty_images
from minidl.data.splits import SPLITS
from minidl.data.synthetic.batter_drawing import POSES, draw_batter

BALL_CLASSES = ["no_ball", "ball"]


def ball_crops(per_class: Sequence[int] = (300, 80, 80), size: int = 64, seed: int = 0) -> ImageSet:
    """Noisy grass, sometimes with a line or a player, and a white ball in half of the crops.

    `per_class` counts the images of each class in train, validation and test.
    """
    return _drawn(_draw_pitch, BALL_CLASSES, per_class, size, seed)


def batters(
    per_class: Sequence[int] = (42, 9, 9), size: int = 128, seed: int = 0, no_shot: bool = False
) -> ImageSet:
    """Cartoon batters in five poses. `no_shot` adds a sixth class: the ground, with nobody playing.

    Kit, ground, build, place and handedness vary freely, so only the pose tells the class.
    """
    return _drawn(draw_batter, [*POSES, "no_shot"] if no_shot else [*POSES], per_class, size, seed)


def _drawn(
    draw: Callable[[str, int, np.random.Generator], np.ndarray],
    class_names: list[str],
    per_class: Sequence[int],
    size: int,
    seed: int,
) -> ImageSet:
    rows = [
        (split, label, number)
        for split, count in enumerate(per_class)
        for number in range(count)
        for label in range(len(class_names))
    ]
    images = empty_images((len(rows), size, size, 3))
    for image, row in zip(images, rows, strict=True):
        image[:] = draw(class_names[row[1]], size, np.random.default_rng([seed, *row])).clip(0, 255)
    labels = np.array([label for _, label, _ in rows], np.int32)
    splits = np.array([SPLITS[split] for split, _, _ in rows], "U10")
    names = [f"drawn{index:04d}" for index in range(len(rows))]
    return ImageSet(images, labels, list(class_names), splits, names)


def _draw_pitch(name: str, size: int, rng: np.random.Generator) -> np.ndarray:
    x = np.linspace(0, 1, size, dtype=np.float32)
    y = x[:, None]
    image = np.empty((3, size, size), np.float32)  # channels first: long rows are quicker to paint
    image[:] = (rng.uniform((45, 110, 35), (85, 150, 70)) * rng.uniform(0.8, 1.15))[:, None, None]

    def paint(depth: np.ndarray, colour: float | np.ndarray) -> None:
        """Cover the pixels whose `depth` inside a shape is positive, with a soft edge."""
        image[:] += (depth * size + 0.5).clip(0, 1) * (np.float32(colour).reshape(-1, 1, 1) - image)

    if rng.random() < 0.35:  # a pitch line
        angle = rng.uniform(0, np.pi)
        across = (x - 0.5) * float(np.cos(angle)) + (y - 0.5) * float(np.sin(angle))
        paint(
            rng.uniform(0.015, 0.035) - abs(across - rng.uniform(-0.4, 0.4)), rng.uniform(190, 245)
        )
    if rng.random() < 0.35:  # a player, now and then in white
        inside_x = rng.uniform(0.07, 0.14) - abs(x - rng.uniform(0.1, 0.9))
        inside_y = rng.uniform(0.18, 0.35) - abs(y - rng.uniform(0.2, 0.8))
        kit = rng.uniform(200, 245) if rng.random() < 0.2 else rng.uniform(10, 235, 3)
        paint(np.minimum(inside_x, inside_y), kit)
    if name == "ball":
        distance = np.hypot(x - rng.uniform(0.2, 0.8), y - rng.uniform(0.2, 0.8))
        paint(rng.uniform(0.07, 0.16) - distance, rng.uniform(205, 255))
    image += rng.uniform(5, 12) * rng.standard_normal((size, size), np.float32)
    return image.transpose(1, 2, 0)
