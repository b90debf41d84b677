"""What this processor offers, and the one place where vector width and tile sizes follow it."""

import os
from functools import cache

from numba.core.registry import cpu_target

TARGET = cpu_target.target_context.codegen().magic_tuple()  # (triple, CPU name, features)
_features = TARGET[2].split(",")
_native = 16 if "+avx512f" in _features else 8 if "+avx" in _features else 4

LANES = int(os.environ.get("MINIDL_LANES", _native))  # float32 values in one vector
REGISTERS = 32 if LANES == 16 or TARGET[0].startswith(("aarch64", "arm64")) else 16
FREE_MASKS = LANES == 16 == _native  # whether a partial load or store costs the same as a whole one
CHECK_BOUNDS = os.environ.get("MINIDL_CHECK_BOUNDS") == "1"

_cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
THREADS = max(1, int(os.environ.get("MINIDL_THREADS", min(_cores, 16))))


@cache
def vectors_for(columns: int, most: int = 3) -> int:
    """How many vectors wide a tile should be. Wide ones reuse more loads, but may run part empty."""

    def cost(vectors: int) -> float:
        return -(-columns // (vectors * LANES)) * (vectors + 0.25)

    return min(range(1, most + 1), key=cost)


@cache
def tile_for(columns: int) -> tuple[int, int]:
    """(rows, vectors) of a matrix product's running sums, which must all stay in registers."""
    vectors = vectors_for(columns)
    return (8 if 9 * vectors < REGISTERS else 4), vectors
