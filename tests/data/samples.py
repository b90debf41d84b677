"""Small folders and exports, made on the spot."""

import numpy as np
from PIL import Image, ImageDraw

YAML = "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnames: [player, ball]\n"


def save(path, colour=(10, 20, 30), size=(8, 8), **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, colour).save(path, **{"format": "PNG", **options})
    return path


def class_folders(root, counts):
    """Each image's red value is its class name's first byte, and its green value its number."""
    for name, count in counts.items():
        (root / name).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            save(root / name / f"{number}.png", (name.split("/")[-1].encode()[0], number, 0))
    return root


def export(root, counts=None, yaml=YAML, layout="{split}/{kind}", videos=None):
    """Frames of 200x100 with a white ball and a red player. Green tells the split.

    Each frame is of another video, unless every split is to draw on the same few `videos`.
    """
    rng = np.random.default_rng(0)
    for number, (split, count) in enumerate(
        (counts or {"train": 6, "valid": 4, "test": 2}).items()
    ):
        images, labels = (root / layout.format(split=split, kind=k) for k in ("images", "labels"))
        images.mkdir(parents=True, exist_ok=True)
        labels.mkdir(parents=True, exist_ok=True)
        for index in range(count):
            x, y, r = rng.integers(20, 100), rng.integers(20, 80), rng.integers(3, 7)
            frame = Image.new("RGB", (200, 100), (0, 100 + 10 * number, 0))
            pen = ImageDraw.Draw(frame)
            pen.rectangle((150, 30, 159, 69), (255, 0, 0))
            pen.ellipse((x - r, y - r, x + r - 1, y + r - 1), "white")
            name = (
                f"video{index % videos if videos else 100 * number + index}_{100 * number + index}"
            )
            frame.save(images / f"{name}.png")
            rows = f"0 0.775 0.5 0.05 0.4\n1 {x / 200} {y / 100} {r / 100} {r / 50}\n"
            (labels / f"{name}.txt").write_text(rows, encoding="utf-8")
    (root / "data.yaml").write_bytes(yaml if isinstance(yaml, bytes) else yaml.encode())
    return root
