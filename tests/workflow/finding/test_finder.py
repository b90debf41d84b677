from types import SimpleNamespace

import numpy as np
import pytest

from minidl.workflow.finding.finder import Finder, Sizes
from minidl.workflow.finding.network import FIELD, MARGIN, STRIDE, build_network, heat_map, peaks_of
from minidl.workflow.finding.scoring import Scores, Searched
from minidl.workflow.finding.training import further_odds


def test_a_cell_of_the_map_is_the_answer_for_the_patch_around_it():
    model = build_network()
    frame = np.random.default_rng(0).integers(0, 256, (430, 810, 3), np.uint8)
    heat = heat_map(model, frame)
    assert heat.shape == (54, 102)
    for row, column in ((3, 5), (44, 47), (45, 48), (2, 96), (50, 2)):  # in several tiles
        top, left = row * STRIDE - MARGIN, column * STRIDE - MARGIN
        alone = model.predict_on_batch(frame[None, top : top + FIELD, left : left + FIELD])
        assert heat[row, column] == pytest.approx(alone.item(), abs=1e-6)


def test_peaks_lie_between_cells_and_a_tie_is_one_peak():
    heat = np.zeros((6, 9), np.float32)
    heat[0, 0], heat[3, 5:7], heat[5, 2] = 0.6, 1, 0.1
    np.testing.assert_allclose(peaks_of(heat, 0.5), [[48, 28, 1], [4, 4, 0.6]])


@pytest.mark.parametrize(("further_odds", "second"), [(1, 0.8), (0.1, 0.4 / 1.4)])
def test_a_peak_is_scored_over_its_views_and_the_best_makes_others_less_likely(
    further_odds, second
):
    heat = np.zeros((1, 45, 48, 1), np.float32)
    heat[0, 2, 2], heat[0, 9, 9] = 0.9, 0.3

    def answers(batch):
        odds = np.where(batch[:, FIELD // 2, FIELD // 2, 0], 9, 4) * np.resize(
            [3, 1 / 3], len(batch)
        )
        return odds / (1 + odds)

    model = SimpleNamespace(predict=lambda *_, verbose: heat, predict_on_batch=answers)
    frame = np.zeros((96, 96, 3), np.uint8)
    frame[74:78, 74:78] = 255
    finder = Finder(model, Sizes(96 * 96, 10), 0.5, further_odds)
    np.testing.assert_allclose(finder.peaks(frame, 0.1), [[76, 76, 0.9], [20, 20, second]])
    assert len(finder.find(frame)) == 1 + (second > 0.5)


@pytest.mark.parametrize(("counts", "odds"), [([1, 1, 0], 0.1), ([1, 1, 1, 2], 0.25), ([3, 0], 1)])
def test_further_objects_are_as_rare_as_in_training(counts, odds):
    assert further_odds([SimpleNamespace(targets=np.zeros((n, 4))) for n in counts]) == odds


def test_scores_by_hand():
    box, none = np.array([[0.0, 0, 10, 10]]), np.zeros((0, 4))
    frames = [
        ([[14, 5, 0.9], [5, 5, 0.6]], box),  # a hit, and then the same object again
        ([[16, 5, 0.8], [5, 6, 0.7]], box),  # too far, and then a hit
        ([[5, 5, 0.2]], box),  # too faint
        ([[5, 5, 0.55]], none),
    ]
    found = Scores([Searched.of(np.array(peaks), boxes) for peaks, boxes in frames]).at(0.5)
    assert (found["first_hits"], found["frames_with_object"], found["false_finds"]) == (1, 3, 3)
    assert (found["precision"], found["recall"]) == (2 / 5, 2 / 3)
    assert found["average_precision"] == pytest.approx((1 + 2 / 3 + 3 / 6) / 3)


def test_the_threshold_falls_between_the_hits_and_the_false_finds():
    frame = Searched.of(np.array([[5, 5, 0.9], [50, 5, 0.6]]), np.array([[0.0, 0, 10, 10]]))
    assert 0.6 < Scores([frame] * 5).best_threshold() < 0.9
