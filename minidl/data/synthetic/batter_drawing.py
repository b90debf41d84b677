"""Drawing a cartoon cricket batter: a few joints for each pose, joined by thick lines."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from PIL.ImageDraw import ImageDraw

_JOINTS = (
    *("head", "neck", "hip", "front_knee", "front_foot", "back_knee", "back_foot"),
    *("elbow", "hands", "bat_tip"),
)
# x, y of each joint in turn, in hundredths of the picture: x to the right, y up from the ground.
POSES = {
    # A long lunge, with the bat slanting out in front.
    "cover_drive": (9, 53, 4, 44, -7, 26, 14, 20, 18, 0, -19, 12, -34, 2, 17, 47, 21, 35, 39, 10),
    # Leaning back with the front knee lifted, and the bat level at the shoulder.
    "pull_shot": (-19, 66, -16, 56, -9, 33, 7, 31, 3, 14, -11, 17, -12, 0, -5, 51, 7, 57, 39, 59),
    # Down on one knee, with the bat level along the ground.
    "sweep": (-3, 42, -8, 33, -17, 14, 0, 17, 1, 0, -21, 1, -38, 3, 1, 25, 11, 14, 42, 8),
    # Tall, with the feet together and the bat hanging close to the pads.
    "flick": (2, 68, 0, 58, -2, 34, 1, 17, 0, 0, -4, 17, -4, 0, 8, 48, 10, 36, 13, 5),
    # A short stride, with the bat carried on above the head.
    "straight_drive": (-5, 58, -4, 48, -3, 28, 8, 15, 11, 0, -9, 14, -15, 0, 9, 47, 13, 58, 15, 86),
}  # fmt: skip
_OVERSAMPLING = 2  # Pillow draws hard edges; shrinking a larger drawing softens them


def draw_batter(pose: str, size: int, rng: np.random.Generator) -> np.ndarray:
    """A float picture (size, size, 3) of one of `POSES`; any other name gives the empty ground."""
    from PIL import Image, ImageDraw

    side = size * _OVERSAMPLING
    picture = Image.new("RGB", (side, side), _colour(rng, (120, 160, 200), (190, 215, 250)))
    pen = ImageDraw.Draw(picture)
    _draw_ground(pen, side, rng)
    if pose in POSES:
        _draw_figure(pen, side, np.reshape(POSES[pose], (-1, 2)) / 100, rng)
    pixels = np.asarray(picture.reduce(_OVERSAMPLING), np.float32) * rng.uniform(0.85, 1.1)
    return pixels + 3 * rng.standard_normal((size, size, 1), np.float32)


def _colour(
    rng: np.random.Generator, low: tuple[int, ...], high: tuple[int, ...]
) -> tuple[int, ...]:
    return tuple(rng.integers(low, high).tolist())


def _draw_ground(pen: "ImageDraw", side: int, rng: np.random.Generator) -> None:
    horizon, strip = side * rng.uniform(0.1, 0.35), side * rng.uniform(0.76, 0.84)
    pen.rectangle((0, horizon, side, side), _colour(rng, (50, 115, 40), (95, 160, 80)))
    pen.rectangle(
        (0, strip, side, strip + side * 0.17), _colour(rng, (150, 135, 85), (175, 150, 110))
    )
    if rng.random() < 0.5:  # stumps
        left = side * (rng.choice([0.04, 0.88]) + rng.uniform(0, 0.03))
        for x in left + side * np.array([0, 0.025, 0.05]):
            pen.line((x, strip - side * 0.15, x, strip + side * 0.08), "ivory", side // 90 + 1)


def _draw_figure(pen: "ImageDraw", side: int, joints: np.ndarray, rng: np.random.Generator) -> None:
    scale = side * rng.uniform(0.82, 0.98)
    facing = (rng.choice([-1, 1]), -1)  # left- or right-handed; a picture's y runs down
    feet = side * rng.uniform((0.44, 0.86), (0.56, 0.92))
    places = feet + scale * (joints + rng.normal(0, 0.012, joints.shape)) * facing
    at = dict(zip(_JOINTS, places, strict=True))
    at["shoulder_of_bat"] = 0.75 * at["hands"] + 0.25 * at["bat_tip"]
    build = rng.uniform(0.9, 1.15)

    def stroke(
        start: str, end: str, width: float, colour: tuple[int, ...], ends: bool = True
    ) -> None:
        for extra, fill in ((0.016, (25, 25, 30)), (0, colour)):  # an outline, then the colour
            radius = scale * (width * build + extra) / 2
            pen.line((*at[start], *at[end]), fill, round(2 * radius))
            for joint in (start, end) if ends else ():
                pen.ellipse((*(at[joint] - radius), *(at[joint] + radius)), fill)

    white = _colour(rng, (230, 230, 220), (250, 250, 245))
    kit = white if rng.random() < 0.4 else _colour(rng, (20, 20, 60), (250, 130, 250))
    skin = tuple((np.array([240, 190, 150]) * rng.uniform(0.45, 1)).astype(int).tolist())
    wood = _colour(rng, (235, 195, 90), (255, 220, 130))
    for leg in ("back", "front"):
        stroke("hip", f"{leg}_knee", 0.07, kit)
        stroke(f"{leg}_knee", f"{leg}_foot", 0.075, white)
    stroke("hip", "neck", 0.125, kit)
    stroke("head", "head", 0.125, skin)
    helmet = scale * 0.075 * build
    box = (*(at["head"] - helmet), *(at["head"] + helmet))
    pen.chord(box, 180, 360, _colour(rng, (10, 10, 30), (110, 60, 130)))
    stroke("neck", "elbow", 0.05, kit)
    stroke("elbow", "hands", 0.04, skin)
    stroke("hands", "shoulder_of_bat", 0.015, (40, 40, 40))
    stroke("shoulder_of_bat", "bat_tip", 0.06, wood, ends=False)
    stroke("hands", "hands", 0.05, white)
