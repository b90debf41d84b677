"""The one image reader behind training and prediction: a file as a viewer shows it, in 8 bits."""

import io
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from minidl.support.arguments import one_of
from minidl.support.files import PathLike

if TYPE_CHECKING:
    from PIL.Image import Image

Size = int | Sequence[int]

MAX_PIXELS = 210_000_000  # the largest phone cameras give 200 million
CHANNELS = {"grayscale": 1, "rgb": 3, "rgba": 4}
_MODES = {"grayscale": "L", "rgb": "RGB", "rgba": "RGBA"}
_FILTERS = {  # Keras's name: Pillow's
    "nearest": "NEAREST",
    "bilinear": "BILINEAR",
    "bicubic": "BICUBIC",
    "area": "BOX",
    "lanczos3": "LANCZOS",
}
# Left to itself Pillow tries every format that it knows, and runs Ghostscript for one of them.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "WEBP", "TIFF", "AVIF")
_HEIC_BRANDS = (b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypheim", b"ftypheis", b"ftypmif1")
_SMALL_FILE = 2**16  # bytes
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


class UnreadableImage(ValueError, OSError):
    """A file that holds no image that can be shown. `reason` says why, without the path."""

    def __init__(self, path: PathLike, reason: str) -> None:
        super().__init__(f"Cannot read {path}: {reason}.")
        self.reason = reason


def read_image(
    path: PathLike,
    size: Size | None = None,
    *,
    color_mode: str = "rgb",
    interpolation: str = "bilinear",
    aspect: str = "stretch",
) -> np.ndarray:
    """Read a file by its content: upright uint8 (height, width, channels), transparency over white.

    `size` is (height, width). `aspect` says how a picture of another shape gets there: "stretch"
    keeps all of it, "crop" keeps its middle, "pad" adds black bars.
    """
    image = read_picture(
        path, size, color_mode=color_mode, interpolation=interpolation, aspect=aspect
    )
    return np.array(image).reshape(image.height, image.width, -1)


def read_picture(
    path: PathLike,
    size: Size | None = None,
    *,
    color_mode: str = "rgb",
    interpolation: str = "bilinear",
    aspect: str = "stretch",
) -> "Image":
    """`read_image`, as a Pillow image."""
    from PIL import Image

    one_of("color_mode", color_mode, *_MODES)
    one_of("interpolation", interpolation, *_FILTERS)
    one_of("aspect", aspect, "stretch", "crop", "pad")
    target = None if size is None else height_and_width(size)[::-1]
    with _opened(path) as image:
        region = None
        if target and image.format in ("JPEG", "MPO") and interpolation != "nearest":
            # A JPEG decodes at 1/2, 1/4 or 1/8 size for a fraction of the work. The margin leaves
            # the last step to the filter, so that the result is close to that of a full decode.
            width, height = target[::-1] if _orientation(image) >= 5 else target
            drafted = image.draft(None, (width * 3 // 2, height * 3 // 2))
            region = drafted and drafted[1]
        image.load()
        orientation = _orientation(image)
        image = _eight_bit(image, _MODES[color_mode])
        wanted = target[::-1] if target and orientation >= 5 else target
        if wanted and wanted != image.size:
            image = _resized(image, region or (0, 0, *image.size), wanted, interpolation, aspect)
        return image.transpose(Image.Transpose[_UPRIGHT[orientation]]) if orientation > 1 else image


def image_shape(path: PathLike) -> tuple[int, int]:
    """The upright (height, width) of a file. Of a JPEG, only the header is read."""
    with _opened(path) as image:
        if image.format == "TIFF":  # Pillow turns these itself, while loading
            image.load()
        return image.size if _orientation(image) >= 5 else (image.height, image.width)


def shorter_side(path: PathLike) -> int:
    """The smaller of a file's height and width, from its header alone."""
    with _opened(path) as image:
        return min(image.size)


def height_and_width(size: Size) -> tuple[int, int]:
    """Check a size, given as one number for a square or as (height, width)."""
    pair = (size, size) if isinstance(size, int | np.integer) else tuple(size)
    if len(pair) != 2 or not all(isinstance(n, int | np.integer) and n > 0 for n in pair):
        raise ValueError(f"An image size is (height, width) in whole pixels, not {size!r}.")
    if int(pair[0]) * int(pair[1]) > MAX_PIXELS:
        raise ValueError(f"The image size {size!r} is past the limit of {MAX_PIXELS:,} pixels.")
    return int(pair[0]), int(pair[1])


@cache
def _set_up_pillow() -> None:
    from PIL import Image

    Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2  # Pillow warns past this, and refuses past twice this
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
    # Damaged camera metadata is common, and does no harm to the picture.
    warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg)ImagePlugin")


@contextmanager
def _opened(path: PathLike) -> Iterator["Image"]:
    """Open a file, and turn whatever goes wrong while decoding it into `UnreadableImage`."""
    from PIL import Image

    _set_up_pillow()
    with open(path, "rb", buffering=0) as stream:  # noqa: PTH123 - a Path costs more than the read
        # One read serves a small file: each further call would hand the GIL to another thread.
        start = stream.read(_SMALL_FILE)
        whole = len(start) == os.fstat(stream.fileno()).st_size
        file = io.BytesIO(start) if whole else io.BufferedReader(stream)
        try:
            yield (
                _open_heic(file) if start[4:12] in _HEIC_BRANDS else Image.open(file, "r", _FORMATS)
            )
        except Image.UnidentifiedImageError:
            raise UnreadableImage(path, _what_it_is(start)) from None
        except Image.DecompressionBombError:
            reason = f"it is past the limit of {MAX_PIXELS:,} pixels; save a smaller copy"
            raise UnreadableImage(path, reason) from None
        except ImportError:
            reason = 'HEIC photos need the heic extra: in minidl\'s clone, pip install ".[heic]"'
            raise UnreadableImage(path, reason) from None
        except MemoryError:
            raise
        except Exception as error:  # decoders raise anything from SyntaxError to struct.error
            raise UnreadableImage(path, f"it is damaged or cut short ({error})") from error


def _open_heic(file: BinaryIO) -> "Image":
    import pillow_heif
    from PIL import Image

    pillow_heif.register_heif_opener()
    return Image.open(file, formats=("HEIF", "AVIF"))


def _what_it_is(start: bytes) -> str:
    if not start:
        return "the file is empty"
    if start.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"<"):
        return "it is a web page, not an image; download the picture itself"
    return f"it is damaged, or not in one of the formats {', '.join(_FORMATS)} and HEIC"


def _orientation(image: "Image") -> int:
    try:
        value = image.getexif().get(_ORIENTATION)
    except SyntaxError:  # metadata that is not EXIF after all: viewers show the picture as stored
        return 1
    return int(value) if value in _UPRIGHT else 1


def _eight_bit(image: "Image", mode: str) -> "Image":
    """Convert to `mode`. Pillow's own conversion would clip deep images and drop transparency."""
    from PIL import Image

    if image.mode.startswith(("I", "F")):
        values = np.nan_to_num(np.asarray(image))
        top = values.max()
        white = 65535 if image.mode != "F" or top > 255 else 255 if top > 1 else 1
        grey = np.rint(values * np.float32(255 / white)).clip(0, 255).astype(np.uint8)
        if (clear := image.info.get("transparency")) is not None:
            grey = np.dstack([grey, (values != clear) * np.uint8(255)])
        image = Image.fromarray(grey)
    if image.has_transparency_data and mode != "RGBA":
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == mode else image.convert(mode)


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
