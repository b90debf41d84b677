"""Bringing deep images (16-bit, 32-bit, float) to 8 bits, on one scale for a data set.

A file does not say how much of its range the camera used: 12 bits are stored as 16, and floats
run to 1, to 255 or to anything. So the scale is chosen from the values.
"""

import math
from collections.abc import Sequence

import numpy as np

_DEPTHS = (8, 10, 12, 14, 16)  # bits that cameras and scanners give
_STRAY = 0.1  # percent of the pixels at either end may be dead or hot
_SLACK = 1.05  # resampling leaves values a little past the end of their range


def extremes(values: np.ndarray) -> tuple[float, float]:
    """The darkest and the brightest of an image's values, but for a few strays."""
    step = math.isqrt(values.shape[0] * values.shape[1]) // 512 + 1
    sample = values[::step, ::step]
    # Maps mark a place without data by NaN, or by the lowest number that the type can hold.
    sample = sample[np.abs(sample, dtype=float) < 2**31 - 1]
    if not sample.size:
        return 0, 0
    low, high = np.percentile(sample, [_STRAY, 100 - _STRAY], method="nearest")
    if low == high:  # the few others are the picture, as in a field of stars
        low, high = sample.min(), sample.max()
    return float(low), float(high)


def usual_range(low: float, high: float, whole_numbers: bool) -> list[float]:
    """The values to show as black and white: the smallest usual range that holds low to high."""
    if 0 < high - low < abs(high) / 8:  # a narrow band far from zero, as a thermal camera gives
        step = _power_of_two(high - low) / 4
        return [math.floor(low / step) * step, math.ceil(high / step) * step]
    black = -_power_of_two(-low / _SLACK) if low < -abs(high) / 10 else 0
    top = high / _SLACK
    if not whole_numbers and top <= 32:
        return [black, 1 if 1 / 16 < top <= 1 or top <= 0 else _power_of_two(top)]
    whites = (2**bits - 1 for bits in _DEPTHS)
    return [black, next((white for white in whites if top <= white), None) or _power_of_two(top)]


def to_bytes(values: np.ndarray, intensity_range: Sequence[float] | None) -> np.ndarray:
    """255 · (values − black) / (white − black), clipped. By default, on its own range."""
    whole_numbers = values.dtype.kind != "f"
    if intensity_range is None or _in_other_units(values, intensity_range[1]):
        intensity_range = usual_range(*extremes(values), whole_numbers)
    black, white = intensity_range
    inside = np.nan_to_num(values.astype(np.float32), nan=black).clip(black, white)
    return np.rint((inside - black) * (255 / (white - black))).astype(np.uint8)


def check_range(intensity_range: Sequence[float] | None) -> None:
    if intensity_range is None:
        return
    ends = np.asarray(intensity_range)
    if not (ends.shape == (2,) and ends.dtype.kind in "iuf" and 0 < np.diff(ends)[0] < math.inf):
        raise ValueError(
            f"intensity_range is the values of black and of white, such as (0, 4095), not "
            f"{intensity_range!r}."
        )


def _in_other_units(values: np.ndarray, white: float) -> bool:
    """Shares from 0 to 1 among images in counts, or the reverse: all black, or all white."""
    if values.dtype.kind != "f":
        return 0 < white <= 1
    return white >= 255 and 0 <= (ends := extremes(values))[0] < ends[1] <= _SLACK


def _power_of_two(least: float) -> float:
    return 2 ** math.ceil(math.log2(least))
