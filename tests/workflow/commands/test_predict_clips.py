import json
import tracemalloc

import numpy as np
import pytest
from PIL import Image

from minidl import Input, Sequential, layers, workflow
from minidl.data import read_image
from minidl.data.video import Video
from tests.data.clips import cut_off, noise, write_clip

RED, BLUE = np.full((96, 160, 3), (220, 0, 0)), np.full((96, 160, 3), (0, 0, 220))


@pytest.fixture
def model(tmp_path):
    """A model that calls a picture red or blue."""
    pooled = [Input((8, 8, 3)), layers.Rescaling(1 / 255), layers.GlobalAveragePooling2D()]
    model = Sequential([*pooled, layers.Dense(2, "softmax")])
    model.set_weights([np.array([[9, 0], [0, 0], [0, 9]], "f"), np.zeros(2, "f")])
    model.class_names = ["red", "blue"]
    model.save(tmp_path / "model.keras")
    return model


def test_a_clip_gives_segments_without_the_flicker(minidl, model, tmp_path):
    write_clip(tmp_path / "a.mp4", [RED] * 10 + [BLUE] * 2 + [RED] * 13 + [BLUE] * 25)
    lines = minidl("predict", "model.keras", "a.mp4").out.splitlines()
    assert [line.split("\t")[1:3] for line in lines] == [
        ["0.00 to 1.04 s", "red"],
        ["1.04 to 2.00 s", "blue"],
    ]
    out = minidl("predict", "model.keras", "a.mp4", "--json").out
    *frames, whole = map(json.loads, out.splitlines())
    assert [frame["frame"] for frame in frames] == list(range(50))
    assert (frames[10]["label"], frames[10]["time"]) == ("red", 0.4)
    assert (whole["frames"], whole["duration"], len(whole["segments"])) == (50, 2, 2)


def test_a_cut_off_clip_gives_answers_a_drawing_and_a_message(minidl, model, tmp_path):
    cut_off(write_clip(tmp_path / "a.avi", noise(50) // 8 + RED[:48, :64]))
    (tmp_path / "b.mp4").touch()
    outcome = minidl("predict", "model.keras", "b.mp4", "a.avi", "--draw", "out")
    assert outcome.status == 1 and "\tred\t" in outcome.out
    assert "a.avi: it is cut off after" in outcome.err and "b.mp4: the file is empty" in outcome.err
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["a.mp4"]


def test_drawing_copies_a_folder_and_replaces_nothing(minidl, model, tmp_path):
    write_clip(tmp_path / "in" / "a.avi", [RED] * 7)
    write_clip(tmp_path / "in" / "a.mp4", [BLUE] * 9)
    Image.fromarray(RED.astype("u1")).save(tmp_path / "in" / "b.png")
    assert minidl("predict", "model.keras", "in", "--draw", "out").status == 0
    assert [len(list(Video(tmp_path / "out" / name))) for name in ("a.mp4", "a-2.mp4")] == [7, 9]
    drawn = read_image(tmp_path / "out" / "b.png")
    assert (drawn[40:] == RED[40:]).all() and (drawn[:30] == 255).all(axis=2).any()
    assert minidl("predict", "model.keras", "in", "--draw", "out").refuses("--overwrite")
    assert minidl("predict", "model.keras", "in", "--draw", "in", "--overwrite").refuses("input")
    assert minidl("predict", "model.keras", "in", "--draw", "one.mp4").refuses("folder")
    assert minidl("predict", "model.keras", "in/a.avi", "--draw", "one.png").refuses(".mp4")


def test_a_clip_ten_times_as_long_takes_the_same_memory(model, tmp_path):
    peaks = []
    for count in (40, 40, 400):
        path = write_clip(tmp_path / "a.avi", [RED] * count)
        tracemalloc.start()
        answers = workflow.predict(model, path, draw=tmp_path / "b.avi", overwrite=True)
        assert sum(1 for _ in answers) == count + 1
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 2 * RED.size


def test_a_model_of_ball_crops_says_that_a_whole_frame_needs_a_finder(minidl, model, tmp_path):
    model.class_names = ["no_ball", "ball"]
    model.save(tmp_path / "model.keras")
    Image.new("RGB", (64, 64)).save(tmp_path / "crop.png")
    Image.new("RGB", (640, 360)).save(tmp_path / "frame.png")
    write_clip(tmp_path / "match.mp4", np.zeros((2, 360, 640, 3)))
    assert minidl("predict", "model.keras", "crop.png").err == ""
    for name in ("frame.png", "match.mp4"):
        assert minidl("predict", "model.keras", name).err.count("--find ball") == 1
