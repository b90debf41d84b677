"""Max pooling on blocks, which also says which value won."""

from typing import Any

import numpy as np

from minidl.fast.kernels.activations import clip
from minidl.fast.runtime.cache import formula, inlined
from minidl.fast.runtime.simd import every, where

NO_WINNERS = np.empty(0, np.int32)  # for a kernel whose winners no backward pass will want


@formula
def larger(best: Any, winner: Any, challenger: Any, name: Any) -> tuple[Any, Any]:
    """One round of max pooling: a tie goes to the earlier value, and NaN always wins."""
    wins = (challenger > best) | (challenger != challenger)
    return where(wins, challenger, best), where(wins, name, winner)


@inlined
def pool(z: Any, second: int, third: int, fourth: int, low: float, high: float) -> tuple[Any, Any]:
    """The largest of each four rows, clipped, and which it was: 0, `second`... or −1 if clipped."""
    best, winner = larger(every(z, 0, 4), 0.0, every(z, 1, 4), second)
    best, winner = larger(best, winner, every(z, 2, 4), third)
    best, winner = larger(best, winner, every(z, 3, 4), fourth)
    return clip(best, low, high), where((best > low) & (best < high), winner, -1.0)
