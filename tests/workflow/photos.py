"""Made-up photos: each has a texture of its own, and its class shows in its tint."""

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageOps
from scipy.ndimage import gaussian_filter

TINTS = [(30, -15, 0), (-30, 15, 0), (0, -8, 42)]  # of equal brightness
STRONG = [(70, -35, 0), (-70, 35, 0), (0, -18, 95)]  # plain even to a pretrained network


def photo(rng, tint=(0, 0, 0), side=64):
    layers = [gaussian_filter(rng.normal(size=(side, side)), s) for s in (0.8, 2.5, 7)]
    grey = 125 + sum(layer / layer.std() * 20 for layer in layers)
    return Image.fromarray((grey[..., None] + tint).clip(0, 255).astype(np.uint8))


def write_classes(root, counts, seed=0, side=64, tints=TINTS):
    """`counts` maps each class to its number of photos. Returns `root`."""
    rng = np.random.default_rng(seed)
    for (name, count), tint in zip(counts.items(), tints, strict=False):
        (root / name).mkdir(parents=True, exist_ok=True)
        for index in range(count):
            photo(rng, tint, side).save(root / name / f"{index}.png")
    return root


def add_discs(folder):
    """Give each photo a subject, which a pretrained network notices more than a tint."""
    rng = np.random.default_rng(0)
    for path in sorted(folder.iterdir()):
        image = Image.open(path)
        centre = rng.uniform(0.3, 0.7, 2) * image.width
        ImageDraw.Draw(image).circle(tuple(centre), image.width / 5, "white", "black")
        image.save(path)


def variant(image, rng):
    """Rotated by up to 30 degrees, sheared, brightened and perhaps mirrored."""
    shear = rng.uniform(-0.2, 0.2)
    matrix = (1, shear, -shear * image.height / 2, 0, 1, 0)
    image = image.rotate(rng.uniform(-30, 30), Image.Resampling.BILINEAR)
    image = image.transform(image.size, Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)
    image = ImageEnhance.Brightness(image).enhance(rng.uniform(0.7, 1.3))
    return ImageOps.mirror(image) if rng.random() < 0.5 else image


def contents(folder):
    """Every file under `folder`, with its bytes."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
