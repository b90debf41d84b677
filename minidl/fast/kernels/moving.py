"""Kernels that only move values."""

from minidl.fast.runtime import buffers
from minidl.fast.runtime.cache import inlined, linked
from minidl.fast.runtime.cpu import LANES, THREADS
from minidl.fast.runtime.simd import (
    add_to,
    full,
    load,
    prefetch,
    spaced,
    store,
    transposed,
)
from minidl.fast.runtime.threads import Floats, Kernel, Offsets, share, tasks_for
from minidl.layer import Array
from minidl.layers.window import Margins


@inlined
def clear(array: Floats, start: int, stop: int) -> None:
    """array[start:stop] = 0."""
    for at in range(start, stop, LANES):
        store(array, 0, at, stop - at, full(1, 1, 0.0))


@Kernel
def _pad(
    task: int, tasks: int, x: Floats, height: int, width: int, top: int, left: int, y: Floats,
    new_height: int, new_width: int,
) -> None:  # fmt: skip
    start, stop = share(task, tasks, len(y) // new_width)
    for line in range(start, stop):
        row, target = line % new_height - top, line * new_width
        source = (line // new_height * height + row) * width - left
        first = max(left, 0)
        last = min(left + width, new_width) if 0 <= row < height else first
        clear(y, target, target + first)
        for at in range(first, last, LANES):
            prefetch(x, source + at + 1024)
            prefetch(y, target + at + 1024)
            store(y, target, at, last - at, load(x, source, at, last - at, 1))
        clear(y, target + last, target + new_width)


def pad(x: Array, margins: Margins) -> Array:
    """Images with zeros around them. A negative margin takes pixels away."""
    (top, bottom), (left, right) = margins
    if not (top or bottom or left or right):
        return x
    batch, height, width, channels = x.shape
    new_height, new_width = height + top + bottom, width + left + right
    y, tasks = buffers.empty((batch, new_height, new_width, channels)), tasks_for(x.size, x.size)
    _pad(
        tasks, tasks, x, height, width * channels, top, left * channels, y,
        new_height, new_width * channels,
    )  # fmt: skip
    return y


def crop(x: Array, margins: Margins) -> Array:
    """Undo `pad`."""
    return pad(x, tuple((-before, -after) for before, after in margins))


@linked
def transpose_into(
    x: Floats, height: int, width: int, x_step: int, y: Floats, y_step: int
) -> None:  # fmt: skip
    """y[j · y_step + i] = x[i · x_step + j], for i below `height` and j below `width`."""
    for row in range(0, height, LANES):
        rows = spaced(row, height, x_step, LANES)
        for column in range(0, width, LANES):
            square = transposed(load(x, rows, column, width - column, 1))
            store(y, spaced(column, width, y_step, LANES), row, height - row, square)


@Kernel
def _transpose(task: int, tasks: int, x: Floats, height: int, width: int, y: Floats) -> None:
    bands = -(-height // LANES)
    start, stop = share(task, tasks, len(x) // (height * width) * bands)
    for band in range(start, stop):
        matrix, row = band // bands * height * width, band % bands * LANES
        rows = min(LANES, height - row)
        transpose_into(x[matrix + row * width :], rows, width, width, y[matrix + row :], height)


def transpose(x: Array) -> Array:
    """x with its last two axes swapped, in memory of its own."""
    *stack, height, width = x.shape
    if stack and min(height, width) < LANES:
        return x.swapaxes(-1, -2).copy()
    y, tasks = buffers.empty((*stack, width, height)), tasks_for(x.size, x.size // width // LANES)
    _transpose(tasks, tasks, x, height, width, y)
    return y


@Kernel
def _add_rows(task: int, tasks: int, x: Floats, rows: Offsets, table: Floats) -> None:
    width = len(x) // len(rows)
    for i in range(len(rows)):
        if rows[i] % tasks == task:  # so no two tasks add to the same row
            for at in range(0, width, LANES):
                n = width - at
                add_to(table, rows[i] * width, at, n, load(x, i * width, at, n, 1), 1)


def add_rows(x: Array, rows: Array, table: Array) -> None:
    """table[rows[i]] += x[i] for each i, counting a row each time that it is named."""
    tasks = tasks_for(x.size, THREADS)
    _add_rows(tasks, tasks, x, rows, table)
