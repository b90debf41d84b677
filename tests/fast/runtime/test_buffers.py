"""Recycled arrays."""

import numpy as np

from minidl.fast.runtime import buffers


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
