"""Running a batch a few samples at a time."""

import numpy as np
import pytest

import minidl
from minidl import layers
from minidl.fast import staging, substitution
from tests.fast.comparing import assert_engines_agree, chain, lowered, quarters

rng = np.random.default_rng(0)


def squeeze_excite_network():
    images = minidl.Input((16, 16, 3))
    x = layers.Rescaling(0.5)(images)
    for filters, stride in ((8, 1), (8, 2), (8, 1)):
        wide = layers.BatchNormalization()(layers.Conv2D(48, 1)(x))
        wide = layers.DepthwiseConv2D(3, stride, "same", activation="swish")(wide)
        gate = layers.Reshape((1, 1, 48))(layers.GlobalAveragePooling2D()(wide))
        gate = layers.Conv2D(5, 1, activation="swish")(gate)
        wide = layers.Multiply()([layers.Conv2D(48, 1, activation="sigmoid")(gate), wide])
        narrow = layers.Dropout(0.3)(layers.Conv2D(filters, 1)(wide))
        x = layers.Add()([narrow, x]) if narrow.shape == x.shape else narrow
    return minidl.Model(images, layers.Dense(5)(layers.GlobalAveragePooling2D()(x)))


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("unfrozen", [1, 9, 99])
def test_stretches_run_in_stages_with_the_same_result(monkeypatch, training, unfrozen):
    monkeypatch.setattr(staging, "CACHED", 30_000)
    model, xs = squeeze_excite_network(), [quarters(rng, (21, 16, 16, 3))]
    for layer in model.layers[:-unfrozen]:
        layer.trainable = False
    steps = substitution.optimise(lowered(model, xs, training, False)).instructions
    split = [s for s in steps if isinstance(s.layer, staging.Stage) and s.layer.samples <= 8]
    assert split
    assert_engines_agree(model, xs, training, watch_inputs=unfrozen == 99)


def test_early_steps_with_few_weights_keep_small_groups_in_a_heavy_model(monkeypatch):
    monkeypatch.setattr(staging, "CACHED", 2048)
    monkeypatch.setattr(staging, "STREAMED", 10_000)
    early = [layers.Conv2D(8, 1) for _ in range(3)]
    late = [layers.Conv2D(8, 7, padding="same") for _ in range(6)]
    model = chain((16, 16, 3), *early, layers.Conv2D(8, 1, 2), *late)
    steps = substitution.optimise(model.lower([(None, 16, 16, 3)], False)).instructions
    assert [one.layer.samples for one in steps if isinstance(one.layer, staging.Stage)] == [1, 16]
