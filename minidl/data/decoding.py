"""Opening an image file by its content, and saying why one cannot be opened."""

import io
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from minidl.data.intensity import to_bytes
from minidl.support.files import PathLike

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PIXELS = 210_000_000  # the largest phone cameras give 200 million
# Left to itself Pillow tries every format that it knows, and runs Ghostscript for one of them.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "WEBP", "TIFF", "AVIF")
_HEIC_BRANDS = (b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypheim", b"ftypheis", b"ftypmif1")
_SMALL_FILE = 2**16  # bytes


class UnreadableImage(ValueError, OSError):
    """A file that holds no image that can be shown. `reason` says why, without the path."""

    def __init__(self, path: PathLike, reason: str) -> None:
        super().__init__(f"Cannot read {path}: {reason}.")
        self.reason = reason


@cache
def _set_up_pillow() -> None:
    from PIL import Image

    Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2  # Pillow warns past this, and refuses past twice this
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
    # Damaged camera metadata is common, and does no harm to the picture.
    warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg)ImagePlugin")


@contextmanager
def opened(path: PathLike) -> Iterator["Image"]:
    """Open a file, and turn whatever goes wrong while decoding it into `UnreadableImage`."""
    from PIL import Image

    _set_up_pillow()
    with open(path, "rb", buffering=0) as stream:  # noqa: PTH123 - a Path costs more than the read
        # One read serves a small file: each further call would hand the GIL to another thread.
        start = stream.read(_SMALL_FILE)
        whole = len(start) == os.fstat(stream.fileno()).st_size
        file = io.BytesIO(start) if whole else io.BufferedReader(stream)
        try:
            yield _open(file, start)
        except Image.UnidentifiedImageError:
            raise UnreadableImage(path, _what_it_is(start)) from None
        except Image.DecompressionBombError:
            reason = f"it is past the limit of {MAX_PIXELS:,} pixels; save a smaller copy"
            raise UnreadableImage(path, reason) from None
        except ImportError:
            reason = 'HEIC photos need the heic extra: in minidl\'s clone, pip install -e ".[heic]"'
            raise UnreadableImage(path, reason) from None
        except MemoryError:
            raise
        except Exception as error:  # decoders raise anything from SyntaxError to struct.error
            raise UnreadableImage(path, f"it is damaged or cut short ({error})") from error


def deep_values(image: "Image", path: PathLike) -> tuple[np.ndarray, np.ndarray | None] | None:
    """The values of an image with more than 8 bits, and its uint8 alpha or None. Else None."""
    if image.mode.startswith(("I", "F")):
        values, clear = np.asarray(image), image.info.get("transparency")
        return values, None if clear is None else (values != clear) * np.uint8(255)
    if image.format not in ("PNG", "TIFF", None):
        return None
    # Pillow would keep the upper 8 of a colour image's 16 bits. Its tiles say what the file holds.
    if image.format and not any(";16" in str(t.args) for t in getattr(image, "tile", [])[:1]):
        return None
    import cv2

    bgra = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if bgra is None:
        raise OSError("its pixels cannot be decoded")
    colours = bgra[..., 2::-1]
    if bgra.shape[2] < 4:
        return colours, None
    return colours, to_bytes(bgra[..., 3], (0, 1 if bgra.dtype.kind == "f" else 65535))


def _open(file: BinaryIO, start: bytes) -> "Image":
    from PIL import Image

    if start[4:12] in _HEIC_BRANDS:
        return _open_heic(file)
    try:
        return Image.open(file, "r", _FORMATS)
    except Image.UnidentifiedImageError:
        # Pillow has no mode for colour in floats, so a blank of that size stands in for the file.
        if start[:4] in (b"II*\0", b"MM\0*") and (size := _float_tiff_size(file)):
            return Image.new("1", size)
        raise


def _float_tiff_size(file: BinaryIO) -> tuple[int, int] | None:
    from PIL import Image, TiffImagePlugin

    file.seek(0)
    tags = TiffImagePlugin.ImageFileDirectory_v2(file.read(8))
    file.seek(tags.next)
    tags.load(file)
    if tags.get(TiffImagePlugin.SAMPLEFORMAT, (1,))[0] != 3:
        return None
    size = tags[TiffImagePlugin.IMAGEWIDTH], tags[TiffImagePlugin.IMAGELENGTH]
    if size[0] * size[1] > MAX_PIXELS:
        raise Image.DecompressionBombError
    return size if tags.get(TiffImagePlugin.SAMPLESPERPIXEL) in (3, 4) else None


def _open_heic(file: BinaryIO) -> "Image":
    import pillow_heif
    from PIL import Image

    pillow_heif.register_heif_opener()
    return Image.open(file, formats=("HEIF", "AVIF"))


def _what_it_is(start: bytes) -> str:
    if not start:
        return "the file is empty"
    if start.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer, not the image itself; run git lfs pull in its repository"
    if start.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"<"):
        return "it is a web page, not an image; download the picture itself"
    if start[4:8] == b"ftyp" or start[8:12] == b"AVI " or start.startswith(b"\x1aE\xdf\xa3"):
        return "it is a video, not an image; its name should end in .mp4, .avi or the like"
    return f"it is damaged, or not in one of the formats {', '.join(_FORMATS)} and HEIC"
