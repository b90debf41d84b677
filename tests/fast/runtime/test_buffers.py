"""Recycled arrays."""

import gc
import importlib
import sys
import threading
import tracemalloc
import weakref

import numpy as np
import pytest

from minidl import layers
from minidl.fast.runtime import buffers
from minidl.support.tensor import Tensor
from tests.fast.comparing import chain


def test_a_buffer_is_reused_only_when_no_view_of_it_is_left():
    buffers.forget()
    first = buffers.empty((64, 64))
    address, view = first.ctypes.data, first[3:].T
    del first
    second = buffers.empty((64, 64))
    assert not np.shares_memory(view, second)
    del view
    assert buffers.empty((60, 60)).ctypes.data == address
    assert address % 64 == 0


@pytest.mark.parametrize(
    "view", [lambda a: a.view(Tensor)[1:].view(np.ndarray), memoryview, np.ravel, np.frombuffer]
)
def test_every_kind_of_view_holds_its_buffer(view):
    held = view(buffers.empty((64, 64)))
    assert not np.shares_memory(held, buffers.empty((64, 64)))


def test_a_debugger_that_reads_local_variables_changes_no_result():
    def tracer(frame, event, argument):
        frame.f_locals  # noqa: B018
        return tracer

    model = chain((9, 9, 8), *(layers.Conv2D(8, 3, padding="same") for _ in range(4)))
    x = np.random.default_rng(0).normal(size=(3, 9, 9, 8))
    wanted, before = model.predict(x), sys.gettrace()
    sys.settrace(tracer)
    try:
        importlib.reload(buffers)  # as on the first prediction
        found = model.predict(x)
    finally:
        sys.settrace(before)
    np.testing.assert_array_equal(found, wanted)


def test_memory_is_given_back_with_the_model(monkeypatch):
    monkeypatch.setattr(buffers, "_start_sweeper", lambda: None)
    monkeypatch.setattr(buffers, "IDLE", 0.01)
    if buffers._sweeper.is_alive():
        buffers._sweeper.join()
    model = chain((64, 64, 3), layers.Conv2D(64, 1), layers.BatchNormalization(), layers.Flatten())
    model.add(layers.Dense(1))
    model.compile("sgd", "mse")
    x, y = np.ones((40, 64, 64, 3), np.float32), np.ones(40)
    model.train_on_batch(x[:2], y[:2])
    gc.collect()
    tracemalloc.start()
    try:
        model.train_on_batch(x, y)
        held = tracemalloc.get_traced_memory()[0]
        del model
        gc.collect()
        feature_map = 40 * 64 * 64 * 64 * 4  # bytes; the step held at least one
        assert tracemalloc.get_traced_memory()[0] < 5e6 < feature_map < held
    finally:
        tracemalloc.stop()


def test_memory_is_given_back_after_a_pause(monkeypatch):
    monkeypatch.setattr(buffers, "IDLE", 0.01)
    monkeypatch.setattr(buffers, "_sweeper", threading.Thread())
    buffers.forget()
    kept, freed = buffers.empty((1 << 22,)), weakref.ref(buffers.empty((1 << 22,)).base)
    kept[:] = 1
    buffers._sweeper.join()
    buffers.empty((1 << 22,))[:] = 2
    assert freed() is None
    assert (kept == 1).all()
