import cv2
import numpy as np
import pytest
from PIL import Image

from minidl.data import UnreadableImage, read_image
from minidl.data.images import fit_pixels
from minidl.data.video import CODECS, UnreadableVideo, Video
from tests.data.clips import cut_off, noise, turn_clockwise, write_clip


@pytest.mark.parametrize("ending", CODECS)
def test_frames_come_back_in_order_with_their_times_and_colours(tmp_path, ending):
    frames = [np.full((48, 64, 3), (200, 20 * n, 30)) for n in range(10)]
    video = Video(write_clip(tmp_path / f"12:30 é %d{ending}", frames))
    numbers, times, pixels = zip(*video, strict=True)
    assert (numbers, video.rate, video.problem) == (tuple(range(10)), 25, None)
    np.testing.assert_allclose(times, np.arange(10) / 25, atol=1e-3)
    np.testing.assert_allclose(pixels, frames, atol=8)
    assert [frame.number for frame in video.frames(4)] == [2, 6]


def test_a_phones_rotation_is_applied(tmp_path):
    frame = np.zeros((48, 64, 3))
    frame[:16, :16] = 255
    turn_clockwise(path := write_clip(tmp_path / "phone.mp4", [frame] * 3))
    np.testing.assert_allclose(next(iter(Video(path))).pixels, np.rot90(frame, -1), atol=12)


@pytest.mark.parametrize("ending", [".avi", ".mkv"])
def test_a_cut_off_clip_gives_its_good_frames_and_says_so(tmp_path, ending):
    path = write_clip(tmp_path / f"a{ending}", noise(50))
    whole = [frame.pixels for frame in Video(path)]
    video = Video(cut_off(path))
    left = [frame.pixels for frame in video]
    assert 10 < len(left) < 40 and "cut off" in video.problem
    np.testing.assert_array_equal(left, whole[: len(left)])


@pytest.mark.parametrize("ending", [".ts", ".m2ts"])
def test_a_camcorders_clip_is_cut_off_if_its_last_packet_is(tmp_path, ending):
    path = tmp_path / f"a{ending}"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 25, (64, 48))
    for frame in noise(30, (48, 64)):
        writer.write(frame)
    writer.release()
    assert len(list(whole := Video(path))) == 30 and whole.problem is None
    path.write_bytes(path.read_bytes()[:-5001])
    assert 10 < len(list(cut := Video(path))) < 30 and "cut off" in cut.problem


def test_a_file_without_frames_names_the_cause(tmp_path):
    with pytest.raises(UnreadableVideo, match=r"cut off.*index.*again.*repair"):
        Video(cut_off(write_clip(tmp_path / "a.mp4", noise(20))))
    for content, cause in ((b"", "empty"), (b"some notes", "no video")):
        (tmp_path / "b.mp4").write_bytes(content)
        with pytest.raises(UnreadableVideo, match=cause):
            Video(tmp_path / "b.mp4")


def test_a_clip_given_as_an_image_is_called_a_video(tmp_path):
    with pytest.raises(UnreadableImage, match="it is a video"):
        read_image(write_clip(tmp_path / "a.mp4", noise(2)))


@pytest.mark.parametrize("options", [{}, {"aspect": "crop"}, {"color_mode": "grayscale"}])
def test_a_frame_is_shrunk_as_a_photo_is(tmp_path, options):
    picture = Image.fromarray(noise(1, (27, 48))[0]).resize((640, 360))
    picture.save(tmp_path / "a.png")
    expected = read_image(tmp_path / "a.png", (32, 40), **options)
    found = fit_pixels(np.array(picture), (32, 40), **options)
    assert np.abs(found - expected.astype(int)).mean() < 1.5
