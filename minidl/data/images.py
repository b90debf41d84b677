"""The one image reader behind training and prediction: a file as a viewer shows it, in 8 bits."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from minidl.data.decoding import MAX_PIXELS, deep_values, opened
from minidl.data.intensity import check_range, to_bytes
from minidl.fast.probe import kernels_work
from minidl.fast.runtime.forking import PREPARING
from minidl.support.arguments import one_of
from minidl.support.files import PathLike

if TYPE_CHECKING:
    from PIL.Image import Image

Size = int | Sequence[int]

CHANNELS = {"grayscale": 1, "rgb": 3, "rgba": 4}
_MODES = {"grayscale": "L", "rgb": "RGB", "rgba": "RGBA"}
_FILTERS = {  # Keras's name: Pillow's
    "nearest": "NEAREST",
    "bilinear": "BILINEAR",
    "bicubic": "BICUBIC",
    "area": "BOX",
    "lanczos3": "LANCZOS",
}
_PALE = 216  # a colour with every channel from here up hardly shows on white
_ORIENTATION = 0x0112
_UPRIGHT = {  # EXIF orientation: the turn that undoes it; from 5 on, width and height swap
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_270",
    7: "TRANSVERSE",
    8: "ROTATE_90",
}


def read_image(
    path: PathLike,
    size: Size | None = None,
    *,
    color_mode: str = "rgb",
    interpolation: str = "bilinear",
    aspect: str = "stretch",
    intensity_range: Sequence[float] | None = None,
) -> np.ndarray:
    """Read a file by its content: upright uint8 (height, width, channels), transparency over white.

    `size` is (height, width). `aspect` says how a picture of another shape gets there: "stretch"
    keeps all of it, "crop" keeps its middle, "pad" adds black bars. `intensity_range` gives the
    values of black and white in a 16-bit, 32-bit or float file; by default its own values decide.
    """
    image = Reader(size, color_mode, interpolation, aspect, intensity_range).picture(path)
    return np.array(image).reshape(image.height, image.width, -1)


def read_picture(path: PathLike, size: Size | None = None, **options: Any) -> "Image":
    """`read_image`, as a Pillow image."""
    return Reader(size, **options).picture(path)


class _Decoded(NamedTuple):
    """A picture as its file stores it. `region` is the part to keep: a draft may have an excess."""

    image: "Image"
    region: tuple[float, float, float, float]
    orientation: int


class Reader:
    """The arguments of `read_image`, checked once for any number of files."""

    def __init__(
        self,
        size: Size | None,
        color_mode: str = "rgb",
        interpolation: str = "bilinear",
        aspect: str = "stretch",
        intensity_range: Sequence[float] | None = None,
    ) -> None:
        one_of("color_mode", color_mode, *_MODES)
        one_of("interpolation", interpolation, *_FILTERS)
        one_of("aspect", aspect, "stretch", "crop", "pad")
        check_range(intensity_range)
        self.target = None if size is None else height_and_width(size)[::-1]
        self.mode, self.interpolation, self.aspect = _MODES[color_mode], interpolation, aspect
        self.intensity_range = intensity_range

    def picture(self, path: PathLike) -> "Image":
        """The file, upright and at the reader's size."""
        return self._fitted(*self._decoded(path))

    def read_into(self, out: np.ndarray, path: PathLike, compiled: bool) -> None:
        """Fill `out` with it. If `compiled`, a kernel may do the resizing, to the same values."""
        image, region, orientation = self._decoded(path)
        how = self.mode, self.interpolation, self.aspect, orientation
        is_usual = how == ("RGB", "bilinear", "stretch", 1) and image.size != self.target
        if compiled and is_usual and kernels_work():
            with PREPARING:
                from minidl.fast.kernels.photo_resizing import resize_into

            if resize_into(out, image, *region[2:]):
                return
        out[:] = np.asarray(self._fitted(image, region, orientation)).reshape(out.shape)

    def _decoded(self, path: PathLike) -> _Decoded:
        with opened(path) as image:
            region = None
            if self.target and image.format in ("JPEG", "MPO") and self.interpolation != "nearest":
                # A JPEG decodes at 1/2, 1/4 or 1/8 size for a fraction of the work. The margin
                # leaves the last step to the filter, so the result is close to a full decode's.
                width, height = self.target[::-1] if _orientation(image) >= 5 else self.target
                drafted = image.draft(None, (width * 3 // 2, height * 3 // 2))
                region = drafted and drafted[1]
            deep = deep_values(image, path)
            image.load()
            orientation = _orientation(image)
            if deep is not None:
                image = _eight_bit(*deep, self.intensity_range)
            return _Decoded(_in_mode(image, self.mode), region or (0, 0, *image.size), orientation)

    def _fitted(
        self, image: "Image", region: tuple[float, float, float, float], orientation: int
    ) -> "Image":
        from PIL import Image

        wanted = self.target[::-1] if self.target and orientation >= 5 else self.target
        if wanted and wanted != image.size:
            image = _resized(image, region, wanted, self.interpolation, self.aspect)
        return image.transpose(Image.Transpose[_UPRIGHT[orientation]]) if orientation > 1 else image


def fit_pixels(
    pixels: np.ndarray,
    size: tuple[int, int],
    *,
    color_mode: str = "rgb",
    interpolation: str = "bilinear",
    aspect: str = "stretch",
) -> np.ndarray:
    """What `read_image` would give for a file that held these RGB pixels, such as a frame's."""
    import cv2
    from PIL import Image

    # Halving is far quicker than the filter, and leaves it the same margin as a JPEG's draft.
    while interpolation != "nearest" and all(
        have >= 3 * want and have % 2 == 0 for have, want in zip(pixels.shape, size, strict=False)
    ):
        pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    image = _in_mode(Image.fromarray(pixels), _MODES[color_mode])
    image = _resized(image, (0, 0, *image.size), size[::-1], interpolation, aspect)
    return np.asarray(image).reshape(*size, -1)


def image_shape(path: PathLike) -> tuple[int, int]:
    """The upright (height, width) of a file. Of a JPEG, only the header is read."""
    with opened(path) as image:
        if image.format == "TIFF":  # Pillow turns these itself, while loading
            image.load()
        return image.size if _orientation(image) >= 5 else (image.height, image.width)


def with_longer_side(shape: Sequence[int] | np.ndarray, side: int) -> tuple[int, int]:
    """The (height, width) that has the proportions of `shape`, and this longer side."""
    height, width = (max(int(one * side // max(shape)), 1) for one in shape)
    return height, width


def height_and_width(size: Size) -> tuple[int, int]:
    """Check a size, given as one number for a square or as (height, width)."""
    pair = (size, size) if isinstance(size, int | np.integer) else tuple(size)
    if len(pair) != 2 or not all(isinstance(n, int | np.integer) and n > 0 for n in pair):
        raise ValueError(f"An image size is (height, width) in whole pixels, not {size!r}.")
    if int(pair[0]) * int(pair[1]) > MAX_PIXELS:
        raise ValueError(f"The image size {size!r} is past the limit of {MAX_PIXELS:,} pixels.")
    return int(pair[0]), int(pair[1])


def _orientation(image: "Image") -> int:
    try:
        value = image.getexif().get(_ORIENTATION)
    except Exception:  # metadata that is cut short, or no EXIF: viewers show the picture as stored
        return 1
    return int(value) if value in _UPRIGHT else 1


def _eight_bit(
    values: np.ndarray, alpha: np.ndarray | None, intensity_range: Sequence[float] | None
) -> "Image":
    from PIL import Image

    pixels = to_bytes(values, intensity_range)
    return Image.fromarray(pixels if alpha is None else np.dstack([pixels, alpha]))


def _in_mode(image: "Image", mode: str) -> "Image":
    """Convert to `mode`. Pillow's own conversion would drop transparency."""
    from PIL import Image

    if image.has_transparency_data and mode != "RGBA":
        image = image.convert("RGBA")
        image = Image.alpha_composite(Image.new("RGBA", image.size, _ground(image)), image)
    return image if image.mode == mode else image.convert(mode)


def _ground(image: "Image") -> str:
    """White, unless all that the RGBA `image` shows is so pale that it would vanish on white."""
    from PIL import ImageChops

    *colours, alpha = image.split()
    if alpha.getextrema() == (255, 255):
        return "white"
    darkest = ImageChops.darker(ImageChops.darker(*colours[:2]), colours[2])
    levels = darkest.histogram(alpha)  # of the pixels that are not wholly transparent
    return "black" if sum(levels[:_PALE]) < sum(levels) / 50 else "white"


def _resized(
    image: "Image",
    region: tuple[float, float, float, float],
    size: tuple[int, int],
    interpolation: str,
    aspect: str,
) -> "Image":
    """Bring the part of `image` from its corner to `region`'s end to `size`, (width, height)."""
    from PIL import Image

    resample = Image.Resampling[_FILTERS[interpolation]]
    width, height = region[2:]
    if aspect == "crop":
        scale = min(width / size[0], height / size[1])
        x, y = max(width - size[0] * scale, 0) / 2, max(height - size[1] * scale, 0) / 2
        region = (x, y, width - x, height - y)
    if aspect != "pad":
        return image.resize(size, resample, region)
    scale = max(width / size[0], height / size[1])
    inner = image.resize((round(width / scale) or 1, round(height / scale) or 1), resample, region)
    padded = Image.new(image.mode, size)
    padded.paste(inner, ((size[0] - inner.width) // 2, (size[1] - inner.height) // 2))
    return padded
