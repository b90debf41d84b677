"""Noticing that a setting has changed, even inside a list, a dict, an array or an object."""

import operator
from collections.abc import Sequence
from dataclasses import is_dataclass
from typing import Any

import numpy as np

from minidl.support.arguments import is_built_in

_LARGEST = 2**14  # entries; a larger table would take too long to compare at every step

latest = object()  # stands for the last time that an attribute of any layer was set


def note() -> None:
    """Say that an attribute has just been set, or deleted."""
    global latest
    latest = object()


def can_change_inside(value: Any) -> bool:
    """Whether `value` may come to differ from its snapshot, while no attribute is set."""
    if isinstance(value, tuple):
        return any(map(can_change_inside, value))
    return isinstance(value, dict | list | np.ndarray) or _holds_settings(value)


def snapshot(value: Any) -> Any:
    """Something that equals `value` until that is changed. Other objects stand for themselves."""
    if isinstance(value, dict):
        return {key: snapshot(one) for key, one in value.items()}
    if isinstance(value, list):
        return list(map(snapshot, value))
    if isinstance(value, tuple):
        return tuple(map(snapshot, value))
    if isinstance(value, np.ndarray):
        return _Entries(value) if value.size <= _LARGEST else value
    return _Fields(value) if _holds_settings(value) else value


def _holds_settings(value: Any) -> bool:
    """Whether it is a regularizer, or a plain object of a script's, such as its config."""
    kind = type(value)
    if is_built_in(kind) and kind.__module__ != "minidl.regularizers":
        return False
    plain = kind.__eq__ is object.__eq__ or is_dataclass(kind) or "Namespace" in kind.__name__
    return plain and not hasattr(value, "built") and bool(_numbers_of(value))


def _numbers_of(holder: Any) -> dict[str, Any]:
    fields = getattr(holder, "__dict__", {}).items()
    return {name: one for name, one in fields if isinstance(one, int | float | np.number)}


def differs(value: Any, seen: Any) -> bool:
    """Whether `value` is no longer what the snapshot `seen` was taken of."""
    try:
        return bool(value != seen)
    except ValueError:  # an array has taken the place of something else
        return True


def same_objects(these: Sequence[object], those: Sequence[object]) -> bool:
    return len(these) == len(those) and all(map(operator.is_, these, those))


class _Fields:
    """Equal to this object, while the numbers in its attributes stay the same."""

    def __init__(self, holder: Any) -> None:
        self._holder, self._seen = holder, _numbers_of(holder)

    def __eq__(self, other: Any) -> bool:
        return other is self._holder and _numbers_of(other) == self._seen


class _Entries:
    """Equal to any array with these entries."""

    __array_ufunc__ = None  # so NumPy leaves the comparison to this class

    def __init__(self, array: np.ndarray) -> None:
        self._seen = array.shape, array.dtype, array.tobytes()

    def __eq__(self, other: Any) -> bool:
        is_array = isinstance(other, np.ndarray)
        return is_array and (other.shape, other.dtype, other.tobytes()) == self._seen
