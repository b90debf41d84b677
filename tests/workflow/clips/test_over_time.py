import numpy as np
import pytest

from minidl.workflow.clips.segments import Segments, smoothed
from minidl.workflow.clips.tracks import Tracks


def test_smoothing_is_the_mean_over_the_frames_within_reach():
    rng = np.random.default_rng(0)
    times, values = rng.uniform(0.01, 0.4, 60).cumsum(), rng.random((60, 3))
    found = list(smoothed(zip(times, values, strict=True), 0.25))
    assert [time for time, _ in found] == times.tolist()
    expected = [values[np.abs(times - time) <= 0.25].mean(axis=0) for time in times]
    np.testing.assert_allclose([mean for _, mean in found], expected)


def test_a_near_tie_does_not_end_a_segment():
    segments = Segments(0.1)
    for number, a in enumerate([0.9, 0.49, 0.51, 0.48, 0.2, 0.1]):
        segments.add(number / 10, {"a": a, "b": 1 - a}, unfamiliar=False)
    assert segments.found == [
        {"start": 0, "end": 0.4, "label": "a", "probability": pytest.approx(0.595)},
        {"start": 0.4, "end": 0.6, "label": "b", "probability": pytest.approx(0.85)},
    ]


def linked(frames):
    tracks = Tracks(0.04)
    frames = [[{"x": x, "y": y, "probability": 0.9} for x, y in places] for places in frames]
    for number, found in enumerate(frames):
        tracks.link(number * 0.04, found, 10)
    return [[find["track"] for find in found] for found in frames], tracks.summary()


def test_two_objects_that_cross_keep_their_tracks():
    numbers, summary = linked([[(30 * n, 100), (315 - 30 * n, 104)] for n in range(11)])
    assert numbers == [[1, 2]] * 11
    assert (summary[0]["from"], summary[0]["to"]) == ([0, 100], [300, 100])


def test_a_hidden_ball_keeps_its_track_and_a_stray_find_gets_none_in_the_summary():
    frames = [[(40 * n, 50)] for n in range(15)]
    frames[5:10] = [[], [(900, 700)], [], [], []]
    numbers, summary = linked(frames)
    assert (numbers[6], numbers[-1]) == ([2], [1])
    assert [(track["track"], track["frames"]) for track in summary] == [(1, 10)]


def test_a_track_ends_after_a_long_gap():
    assert len(linked([[(5, 5)]] * 3 + [[]] * 20 + [[(5, 5)]] * 3)[1]) == 2
