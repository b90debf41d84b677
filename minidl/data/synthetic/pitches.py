"""Drawn frames of a football match."""

import numpy as np

HEIGHT, WIDTH = 216, 384
_FINE = 3  # shapes are drawn this many times too large, so that their edges come out soft


def draw_frame(rng: np.random.Generator, players: int = 10) -> tuple[np.ndarray, np.ndarray]:
    """A frame, and the (left, top, right, bottom) of its ball and then of each player.

    Lines, heads and white boots all look a little like the ball.
    """
    from PIL import Image, ImageDraw

    size = np.array([WIDTH, HEIGHT])
    grass = rng.uniform((45, 110, 35), (85, 150, 70)).astype(int)
    picture = Image.new("RGB", (WIDTH * _FINE, HEIGHT * _FINE), tuple(grass))
    pen = ImageDraw.Draw(picture)

    def box(centre: np.ndarray, *half: float) -> list[float]:
        return (np.r_[centre - half, centre + half] * _FINE).tolist()

    for ends in rng.uniform(0, size * _FINE, (3, 2, 2)):
        pen.line(ends.ravel().tolist(), (215, 225, 215), 2 * _FINE)
    boxes = []
    for place in rng.uniform(20, size - 20, (players, 2)):
        kit = (230, 230, 230) if rng.random() < 0.4 else tuple(rng.integers(10, 235, 3))
        pen.rounded_rectangle(box(place, 6, 10), 4 * _FINE, kit)
        pen.ellipse(box(place - (0, 14), 4, 4), (225, 195, 170))
        for foot in place + rng.uniform([(-12, 14), (2, 14)], [(-2, 20), (12, 20)]):
            pen.line((np.r_[place, foot] * _FINE).tolist(), kit, 3 * _FINE)
            pen.ellipse(box(foot, *rng.uniform((3, 2), (5, 4))), (235, 235, 235))
        boxes.append(box(place, 12, 20))
    radius = rng.uniform(4.5, 6)
    ball = box(rng.uniform(8, size - 8), radius, radius)
    pen.ellipse(ball, (int(rng.integers(205, 256)),) * 3)
    pixels = np.asarray(picture.reduce(_FINE)) + rng.normal(0, 6, (HEIGHT, WIDTH, 1))
    return pixels.clip(0, 255).astype(np.uint8), np.array([ball, *boxes]) / _FINE
