"""A clip as training data: some of its frames, kept as image files in the user's cache."""

import hashlib
import os
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from minidl.data.layouts.listing import is_image, is_video
from minidl.data.layouts.reading import Sample, left_out
from minidl.data.loading import for_each_file
from minidl.data.video import UnreadableVideo, Video
from minidl.data.zips import lasting_path
from minidl.support.files import cache_folder, stand_in, writable_folder
from minidl.support.words import counted

LIMIT = 2 * 10**9  # bytes of frames; past it, the clips that were used longest ago go
_IN_USE = 24 * 3600  # seconds after its last use, in which some run may still read a clip's frames
_A_SECOND, _FEWEST, _MOST = 2, 8, 50  # frames; without a most, a long clip would outweigh the rest
_LONGEST_SIDE = 1024  # pixels, which no model's input passes
_FOLDER, _PROBLEM = "clips", "problem.txt"


def with_frames(samples: list[Sample]) -> tuple[list[Sample], list[str]]:
    """`samples`, with frames in place of each clip, and remarks."""
    clips = [sample.path for sample in samples if is_video(sample.path.name)]
    _mark_as_used(sample.path.parent for sample in samples)  # a run's labels.csv lists frames
    if not clips:
        return samples, []
    stills = {sample.path.with_suffix("") for sample in samples if is_image(sample.path.name)}
    live = [clip for clip in clips if clip.with_suffix("") in stills]
    clips = [clip for clip in clips if clip.with_suffix("") not in stills]
    remarks = left_out(live, "clip", "with a photo of the same name, as a Live Photo has")
    folders, unreadable = for_each_file(
        lambda row: _kept_frames(clips[row]), clips, "Reading clips"
    )
    _make_room()
    remarks += [f"Skipped {clip}: {reason}." for clip, reason in unreadable.items()]
    frames = {clips[row]: sorted(folder.glob("*.jpg")) for row, folder in folders.items()}
    for row, folder in folders.items():
        if (folder / _PROBLEM).exists():
            remarks.append(f"{clips[row]}: {(folder / _PROBLEM).read_text('utf-8')}.")
    if frames:
        total = counted(sum(map(len, frames.values())), "frame")
        remarks.append(f"Took {total} from {counted(len(frames), 'clip')}.")
    expanded: list[Sample] = []
    for sample in samples:
        if is_video(sample.path.name):
            own = frames.get(sample.path, [])
            expanded += (sample._replace(path=path, clip=sample.path) for path in own)
        else:
            expanded.append(sample)
    return expanded, remarks


def _kept_frames(clip: Path) -> Path:
    """The folder with a clip's frames. Each is named `clip<digest>_<frame number>.jpg`.

    The search for related images knows such names for one video's, wherever they are listed.
    """
    with clip.open("rb") as file:
        name = f"clip{int(hashlib.file_digest(file, 'sha256').hexdigest()[:16], 16)}"
    place = hashlib.sha256(bytes(lasting_path(clip))).hexdigest()[:8]  # a copy has its own frames
    folder = cache_folder() / _FOLDER / f"{name}-{place}"
    _mark_as_used([folder])
    if not folder.exists():
        partial = writable_folder(stand_in(folder))
        try:
            _write_frames(Video(clip), partial, name)
            with suppress(OSError):  # another process got there first
                partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    return folder


def _mark_as_used(folders: Iterable[Path]) -> None:
    """Of `folders`, those in the cache get the present time."""
    cache = lasting_path(cache_folder() / _FOLDER)
    for folder in set(folders):
        if lasting_path(folder.parent) == cache:
            with suppress(OSError):
                os.utime(folder)


def _make_room() -> None:
    """Remove the frames of the clips that were used longest ago, until the rest fit `LIMIT`."""
    total = 0
    with suppress(OSError):  # another process is making room
        used = {one: one.stat().st_mtime for one in (cache_folder() / _FOLDER).glob("clip*")}
        for folder in sorted(used, key=used.__getitem__, reverse=True):
            total += sum(file.stat().st_size for file in folder.iterdir())
            if total > LIMIT and used[folder] < time.time() - _IN_USE:
                # Renamed first, so that an interruption leaves no clip with half of its frames.
                shutil.rmtree(folder.rename(stand_in(folder)))


def _write_frames(video: Video, folder: Path, name: str) -> None:
    from PIL import Image

    wanted = min(max(video.stated / video.rate * _A_SECOND, _FEWEST), _MOST)
    step = max(round(video.stated / wanted if video.stated else video.rate / _A_SECOND), 1)
    files: list[Path] = []
    while not files:  # a file may hold far fewer frames than it states
        for number, _, pixels in video.frames(step):
            picture = Image.fromarray(pixels)
            picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
            files.append(folder / f"{name}_{number:06}.jpg")
            picture.save(files[-1], quality=95)
        if step == 1 and not files:
            raise UnreadableVideo(video.path, "none of its frames can be decoded")
        step = max(step // _FEWEST, 1)
    for file in set(files) - set(files[:: max(len(files) // _MOST, 1)]):  # or far more
        file.unlink()
    if video.problem:
        (folder / _PROBLEM).write_text(video.problem, "utf-8")
