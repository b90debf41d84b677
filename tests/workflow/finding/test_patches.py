import numpy as np

from minidl.workflow.finding import patches as module
from minidl.workflow.finding.network import FIELD, STRIDE
from minidl.workflow.finding.pasting import cut_out
from minidl.workflow.finding.patches import SIDE, Stock, squares

SIZE = np.array([8.0, 8])


def dot_and_blank(ground=0):
    frame = np.full((200, 200, 3), ground, np.uint8)
    frame[56:64, 116:124] = 255
    return squares(frame, np.array([[120.0, 60], [10, 190]]))


def test_only_a_patch_labelled_1_has_its_object_in_the_middle_cell():
    dot, blank = dot_and_blank()
    stock = Stock([dot], [blank], [cut_out(dot, SIZE)], [blank])
    patches, labels = stock.patches(300, np.random.default_rng(0))
    for patch, label in zip(patches, labels.ravel(), strict=True):
        bright = np.argwhere(patch[..., 0] > 60) + 0.5
        away = np.abs(bright.mean(axis=0) - FIELD / 2).max() if len(bright) else np.inf
        assert away < STRIDE / 2 + 0.6 if label else away > STRIDE


def test_a_cutout_brings_none_of_its_ground_along():
    layer, brightness = cut_out(dot_and_blank((20, 130, 30))[0], SIZE * 1.3)
    on_black = layer[..., :3]
    assert brightness == 60 and on_black.max() == 255
    np.testing.assert_allclose(on_black, layer[..., 3:].repeat(3, axis=2) * 255, atol=1e-3)


def test_an_object_is_not_cut_out_of_a_crowd_or_if_it_does_not_fit():
    crowd = np.random.default_rng(0).integers(0, 256, (SIDE, SIDE, 3), np.uint8)
    dot, blank = dot_and_blank()
    for square, size in ((crowd, SIZE), (blank, SIZE), (dot, SIZE * 10), (dot, SIZE / 8)):
        assert cut_out(square, size) is None
    assert len(Stock([crowd], [blank], [], []).patches(20, np.random.default_rng(0))[0]) == 20


def test_the_background_is_thinned_out_and_the_hard_part_stays(monkeypatch):
    monkeypatch.setattr(module, "MOST_BACKGROUND", 30)
    dot, blank = dot_and_blank()
    stock = Stock([dot], [dot] * 10 + [blank] * 90, [], [])
    stock.weigh(lambda patches: patches.max(axis=(1, 2, 3)) / 255, np.random.default_rng(0))
    assert len(stock.background) == 30 and sum(one is dot for one in stock.background) == 10
