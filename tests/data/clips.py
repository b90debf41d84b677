"""Small clips for tests."""

import struct

import numpy as np

from minidl.data.video import video_writer


def write_clip(path, frames, rate=25):
    with video_writer(path, rate) as add:
        for frame in frames:
            add(np.ascontiguousarray(frame, np.uint8))
    return path


def noise(count, size=(48, 64)):
    return np.random.default_rng(0).integers(0, 256, (count, *size, 3), np.uint8)


def turn_clockwise(path):
    """Mark an .mp4 as a phone does when it is held upright, and leave its pixels as they are."""
    content = bytearray(path.read_bytes())
    struct.pack_into(">5i", content, content.rindex(b"tkhd") + 44, 0, 65536, 0, -65536, 0)
    path.write_bytes(content)


def cut_off(path, share=0.6):
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    return path
