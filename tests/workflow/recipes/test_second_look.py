from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

from minidl.workflow.recipes.features import Features
from minidl.workflow.recipes.fitting import Task
from minidl.workflow.recipes.second_look import SPOT_CHECKS, sight

COUNT = 600
LABELS = np.arange(COUNT) % 2


def look(small_noise, large_noise, large_shift=0.0, given_validation=False):
    """The side learnt from, and the rows seen large. The first feature is the class plus noise."""
    rng, seen_large = np.random.default_rng(0), []
    values = {side: rng.normal(size=(COUNT, 36)) for side in (112, 224)}
    values[112][:, 0] = 2 * LABELS + small_noise * values[112][:, 0]
    values[224][:, 0] = 2 * LABELS + large_noise * values[224][:, 0] + large_shift

    @dataclass(frozen=True)
    class Extractor:
        side: int
        backbone = SimpleNamespace(channels=(4, 4, 4))

        def __call__(self, rows):
            return Features(values[self.side][rows].astype(np.float16), self)

    rows = np.arange(COUNT)
    audit = SimpleNamespace(
        features=Extractor(112)(rows),
        digests=[f"{number:x}" for number in rng.integers(2**40, size=COUNT)],
        read=lambda rows, side: seen_large.extend(rows) or rows,
    )
    train, validation = rows[:500], rows[500:550] if given_validation else rows[:500]
    task = Task(LABELS, ["a", "b"], train, validation, rows, 0, train // 2 % 5)
    seen = sight(audit, task, 224)
    new = seen.head.probabilities(Extractor(224)(rows)).argmax(axis=1) == LABELS
    claimed = seen.head.held_out.argmax(axis=1) == LABELS[train]
    assert claimed.mean() == pytest.approx(new.mean(), abs=0.03)
    assert seen.asked.extractor.side == 224
    return seen.learnt.extractor.side, set(seen_large)


def test_plain_classes_need_a_second_look_at_only_the_hard_photos():
    side, rows = look(0.65, 0.3)
    assert (side, len(rows)) == (112, 100 + SPOT_CHECKS)


def test_a_given_validation_split_is_always_seen_large():
    assert look(0.65, 0.3, given_validation=True)[1] >= set(range(500, 550))


@pytest.mark.parametrize("noise", [(2, 0.3), (0.65, 0.3, 1.0), (0.3, 1.0)])
def test_hard_classes_or_features_that_change_with_size_are_all_seen_large(noise):
    assert look(*noise) == (224, set(range(500)))
