"""Reading and writing a clip one frame at a time, so that its length costs no memory."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from minidl.data.decoding import UnreadableImage
from minidl.support.cores import cores
from minidl.support.files import PathLike, replacing

CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG", ".webm": "VP80"}
_USUAL_RATE = 30.0  # frames a second, for a file that states no believable rate
_MOST_FAILURES = 300  # frames in a row that cannot be decoded, before the clip counts as ended
_MOST_TRIMMED = 10.0  # seconds; an editor's cut hides the frames since the last key frame


class UnreadableVideo(UnreadableImage):
    """A file that gives no frame."""


class VideoFrame(NamedTuple):
    """`number` counts from 0, `time` is in seconds, and `pixels` are uint8 (height, width, RGB)."""

    number: int
    time: float
    pixels: np.ndarray


class Video:
    """A clip's frames, upright as a player shows them: `for number, time, pixels in Video(path)`.

    `rate` is the frames a second, and `stated` the number of frames that the file claims, or 0.
    After the last frame, `problem` says why some frames were missing, or is None.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()
        self.problem: str | None = None
        try:
            with self.path.open("rb") as file:
                self._is_cut = _declared_bytes(file) > os.fstat(file.fileno()).st_size
        except OSError as error:
            raise UnreadableVideo(path, error.strerror or str(error)) from error
        with self._capture() as capture:
            rate = capture.get(_opencv().CAP_PROP_FPS)
            count = capture.get(_opencv().CAP_PROP_FRAME_COUNT)
        self.stated = int(count) if 0 < count < 2**30 else 0
        self.rate = rate if 0 < rate < 1000 else _USUAL_RATE

    def __iter__(self) -> Iterator[VideoFrame]:
        return self.frames()

    def frames(self, step: int = 1) -> Iterator[VideoFrame]:
        """Every `step`th frame, from the middle of the first step on."""
        cv2, waiting = _opencv(), None
        number, time, failures, damaged = 0, -1.0, 0, False
        with self._capture() as capture:
            while failures < _MOST_FAILURES:
                if not capture.grab():  # the end and a damaged frame look the same
                    failures += 1
                    continue
                damaged, failures = damaged or failures > 0, 0
                stamp = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                time = stamp if stamp > time else time + 1 / self.rate
                if waiting:
                    yield waiting
                waiting = None
                if number % step == step // 2 and (bgr := capture.retrieve()[1]) is not None:
                    waiting = VideoFrame(number, time, cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB, bgr))
                number += 1
        if self._is_cut:  # the cut may go through the last frame, and the decoder makes up the rest
            number, time = number - 1, time - 1 / self.rate
        elif waiting:
            yield waiting
        if number < 1:
            raise UnreadableVideo(self.path, self._why_empty())
        end = time + 1 / self.rate
        if self._is_cut or self.stated / self.rate > end + _MOST_TRIMMED:
            self.problem = f"it is cut off after {end:.2f} s; the {number} frames before were read"
        elif damaged:
            self.problem = f"some of its frames are damaged; the other {number} were read"

    @contextmanager
    def _capture(self) -> Iterator[Any]:
        cv2 = _opencv()
        # An absolute path, since FFmpeg would take the start of "12:30.mp4" for a protocol.
        options = [cv2.CAP_PROP_N_THREADS, cores()]
        capture = cv2.VideoCapture(os.fsencode(self.path.absolute()), cv2.CAP_FFMPEG, options)
        try:
            if not capture.isOpened():
                raise UnreadableVideo(self.path, self._why_empty())
            capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
            yield capture
        finally:
            capture.release()

    def _why_empty(self) -> str:
        if not self.path.stat().st_size:
            return "the file is empty"
        if self._is_cut:
            return (
                "it is cut off, and no frame can be found in what is left (most cameras put the "
                "index of frames at the end); copy or download it again, or if the recording "
                "itself broke off, rebuild the index with a repair tool such as untrunc"
            )
        return "it is damaged, or holds no video that OpenCV decodes; save it as H.264 in an .mp4"


@contextmanager
def video_writer(path: PathLike, rate: float) -> Iterator[Callable[[np.ndarray], None]]:
    """A function that adds an RGB frame to the clip at `path`, which appears when all are in."""
    cv2, codec = _opencv(), CODECS[Path(path).suffix.lower()]
    writer = cv2.VideoWriter()
    with replacing(path) as partial:

        def add(pixels: np.ndarray) -> None:
            size, fourcc = pixels.shape[1::-1], cv2.VideoWriter.fourcc(*codec)
            if not (writer.isOpened() or writer.open(os.fsencode(partial), fourcc, rate, size)):
                raise OSError(f"OpenCV cannot start a {codec} clip of {size[0]}x{size[1]} there")
            writer.write(cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))

        try:
            yield add
        finally:
            writer.release()


def _opencv() -> Any:
    """OpenCV, without FFmpeg's own remarks on every damaged frame."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    import cv2

    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    return cv2


def _declared_bytes(file: BinaryIO) -> int:
    """How long an AVI, Matroska, MPEG-TS or MP4 file says that it is, or 0.

    The stated number of frames cannot tell a cut: it counts those that an editor has hidden, or
    is only an estimate from the length of the sound.
    """
    start = file.read(1024)
    for packet, first in ((188, 0), (192, 4)):  # MPEG-TS has whole packets, each marked with a G
        if start[first::packet].startswith(b"GGGGG"):
            return math.ceil(file.seek(0, os.SEEK_END) / packet) * packet
    if start.startswith(b"RIFF"):
        return int.from_bytes(start[4:8], "little") % (2**32 - 1)  # all ones if it was streamed
    if start.startswith(b"\x1aE\xdf\xa3"):
        field = start.partition(b"\x18S\x80g\x01")[2][:7]  # the segment's size; all ones if live
        return 0 if field == b"\xff" * 7 else int.from_bytes(field)
    end = file.seek(0)
    while (box := file.read(16))[4:8] in (b"ftyp", b"moov", b"mdat", b"moof", b"free", b"wide"):
        size = int.from_bytes(box[8:] if box[:4] == b"\0\0\0\1" else box[:4])
        if not 8 <= size < 2**48:
            break
        end = file.seek(end + size)
    return end
