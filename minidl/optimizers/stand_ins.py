"""Where the fast engine puts kernels in the place of an optimizer's `move`."""

import functools
from collections.abc import Callable, Iterable
from typing import Any
from weakref import WeakKeyDictionary

from minidl.layer import Weight

StandIn = Callable[[Any, list[Weight]], bool]  # moves these weights, or says that it cannot

_stand_ins: WeakKeyDictionary[Weight, StandIn | None] = WeakKeyDictionary()


def offer(stand_in: StandIn | None, weights: Iterable[Weight]) -> None:
    """From now on, `stand_in` is asked first to move these weights."""
    _stand_ins.update(dict.fromkeys(weights, stand_in))


def may_be_compiled(move: Callable[[Any, list[Weight]], None]) -> Any:
    @functools.wraps(move)
    def dispatch(optimizer: Any, weights: list[Weight]) -> None:
        groups: dict[StandIn | None, list[Weight]] = {}
        for weight in weights:
            groups.setdefault(_stand_ins.get(weight), []).append(weight)
        for stand_in, group in groups.items():
            if not (stand_in and stand_in(optimizer, group)):
                move(optimizer, group)

    return dispatch
