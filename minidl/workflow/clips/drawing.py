"""Answers drawn onto the photo or the clip that they are for."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from minidl.data.images import read_image
from minidl.data.layouts.listing import is_image, is_video
from minidl.data.video import CODECS, Video, video_writer
from minidl.support.files import replacing
from minidl.support.text_tables import one_line
from minidl.workflow.commands.output import claim

Answer = dict[str, Any]
YELLOW = (255, 220, 0)
_PICTURES = (".jpg", ".jpeg", ".png", ".webp", ".bmp")
_MOST_REPEATS = 300  # of one frame; a longer pause is a jump of the camera's clock
_TRAIL = 15  # frames for which a track's earlier places are shown


def targets(out: Path, files: Sequence[tuple[Path, Path]], overwrite: bool) -> list[Path]:
    """Where to draw each (file, name within its source): `out`, or a file in the folder `out`."""
    if is_image(out.name) or is_video(out.name):
        if len(files) > 1:
            raise ValueError(f"There are {len(files)} files to draw, so --draw needs a folder.")
        endings = tuple(CODECS) if is_video(files[0][0].name) else _PICTURES
        if out.suffix.lower() not in endings:
            raise ValueError(f"To draw {files[0][1]}, name a file ending in {' '.join(endings)}.")
        paths = [out]
    else:
        paths = list(_distinct(out / _writable(name) for _, name in files))
    sources = {path.resolve() for path, _ in files}
    for path in paths:
        if path.resolve() in sources:
            raise ValueError(f"--draw would replace {path}, which is an input. Name another place.")
    for path in paths:
        claim(path, overwrite)
    return paths


def _writable(name: Path) -> Path:
    if is_video(name.name):
        return name.with_suffix(".mp4")
    return name if name.suffix.lower() in _PICTURES else name.with_suffix(".png")


def _distinct(paths: Iterable[Path]) -> Iterator[Path]:
    taken = set()
    for wanted in paths:
        path, number = wanted, 1
        while str(path).casefold() in taken:
            path = wanted.with_stem(f"{wanted.stem}-{(number := number + 1)}")
        taken.add(str(path).casefold())
        yield path


def draw_photo(source: Path, answer: Answer, target: Path) -> Answer:
    """Write the photo with its answer on it, and return the answer with `drawn`."""
    from PIL import Image

    with replacing(target) as partial:
        Image.fromarray(annotated(read_image(source), answer)).save(partial, quality=92)
    return answer | {"drawn": str(target)}


def draw_clip(source: Path, answers: Iterator[Answer], target: Path) -> Iterator[Answer]:
    """Pass a clip's answers on, while writing the clip with them on it. The last gets `drawn`.

    The clip is decoded a second time, since an answer comes some frames after its own.
    """
    first, video = next(answers), Video(source)  # a clip with no frame must leave no file
    frames, earlier = iter(video), deque[list[Answer]](maxlen=_TRAIL)
    with video_writer(target, video.rate) as add:
        written = 0
        for answer in chain([first], answers):
            if "frame" not in answer:
                break
            pixels = annotated(next(frames).pixels, answer, earlier)
            # A phone slows its frames in dim light. Repeating them keeps the clip's own pace.
            due = round(answer["time"] * video.rate) + 1
            for _ in range(min(due - written, _MOST_REPEATS)):
                add(pixels)
            written = due
            earlier.append(answer.get("found", []))
            yield answer
    yield answer | {"drawn": str(target)}


def annotated(
    pixels: np.ndarray, answer: Answer, earlier: Iterable[list[Answer]] = ()
) -> np.ndarray:
    """Draw on `pixels`: the class, or a ring for each find and its trail from `earlier` finds."""
    import cv2

    unit = max(round(np.sqrt(pixels[..., 0].size) / 700), 1)  # the width of a line
    if "found" not in answer:
        doubt = ", unfamiliar" * ("unfamiliar" in answer)
        write_on(pixels, f"{answer['label']} {answer['probability']:.2f}{doubt}", 0, 0, 20 * unit)
    for find in answer.get("found", ()):
        x, y, track = round(find["x"]), round(find["y"]), find.get("track")
        trail = [(f["x"], f["y"]) for found in earlier for f in found if f["track"] == track]
        cv2.polylines(pixels, [np.array(trail, np.int32)], False, YELLOW, unit, cv2.LINE_AA)
        cv2.circle(pixels, (x, y), 9 * unit, YELLOW, unit, cv2.LINE_AA)
        write_on(pixels, f"{find['probability']:.2f}", x + 11 * unit, y - 7 * unit, 11 * unit)
    return pixels


def write_on(pixels: np.ndarray, text: str, left: int, top: int, size: int) -> None:
    """White text on black, moved if need be so that it stays in the picture."""
    label = _label(one_line(text)[:100], size)[: pixels.shape[0], : pixels.shape[1]]
    top, left = np.clip((top, left), 0, np.subtract(pixels.shape[:2], label.shape))
    pixels[top : top + label.shape[0], left : left + label.shape[1]] = label[..., None]


@lru_cache(256)
def _label(text: str, size: int) -> np.ndarray:
    from matplotlib import get_data_path  # its font has far more alphabets than Pillow's own
    from PIL import Image, ImageDraw, ImageFont

    font = ImageFont.truetype(Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), size)
    image = Image.new("L", (round(font.getlength(text)) + size // 2, size * 4 // 3))
    ImageDraw.Draw(image).text((size // 4, size // 12), text, 255, font)
    return np.asarray(image)
