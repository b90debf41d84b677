import numpy as np
import pytest

from minidl.workflow.recipes.fitting import Task
from minidl.workflow.recipes.mirroring import mirroring_is_harmless

TOP, BOTTOM, MIDDLE = np.s_[:2], np.s_[4:], np.s_[2:4]
LEFT, RIGHT = np.s_[:, :2], np.s_[:, 4:]


def harmless(marks, strength, seed):
    """Each class has a bright mark in its own place, on noise."""
    labels = np.arange(60 * len(marks)) % len(marks)
    images = np.random.default_rng(seed).normal(size=(len(labels), 6, 6)).astype(np.float32)
    for image, label in zip(images, labels, strict=True):
        image[marks[label]] += strength
    rows = np.arange(len(labels))
    task = Task(labels, [*"abcde"[: len(marks)]], rows, rows[:0], rows, seed, rows % 5)
    return mirroring_is_harmless(
        images.reshape(-1, 36), lambda rows: images[rows, :, ::-1].reshape(-1, 36), task
    )


@pytest.mark.parametrize("strength", [0, 0.15, 0.5, 2])  # from too faint to tell, to plain
@pytest.mark.parametrize("marks", [[LEFT, RIGHT], [TOP, MIDDLE, BOTTOM, LEFT, RIGHT]])
def test_classes_that_the_mirror_swaps_are_never_mirrored(marks, strength):
    assert not any(harmless(marks, strength, seed) for seed in range(10))


def test_classes_that_the_mirror_keeps_are_mirrored():
    assert all(harmless([TOP, MIDDLE, BOTTOM], 2, seed) for seed in range(10))
