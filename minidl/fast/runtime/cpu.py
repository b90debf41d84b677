"""What this processor offers, and the one place where vector width and tile sizes follow it."""

import os
from functools import cache

from numba.core.registry import cpu_target

from minidl.fast.runtime import BadSetting
from minidl.support.cores import cores

TARGET = cpu_target.target_context.codegen().magic_tuple()  # (triple, CPU name, features)
_features = TARGET[2].split(",")
_native = 16 if "+avx512f" in _features else 8 if "+avx" in _features else 4


def _setting(name: str, default: int, allowed: range | tuple[int, ...]) -> int:
    given = os.environ.get(name) or str(default)
    if not given.isdecimal() or int(given) not in allowed:
        span = (
            f"from {allowed[0]} to {allowed[-1]}" if isinstance(allowed, range) else f"in {allowed}"
        )
        raise BadSetting(f"{name} must be a number {span}, or unset; got {given!r}.")
    return int(given)


LANES = _setting("MINIDL_LANES", _native, (4, 8, 16))  # float32 values in one vector
REGISTERS = 32 if LANES == 16 or TARGET[0].startswith(("aarch64", "arm64")) else 16
FREE_MASKS = LANES == 16 == _native  # whether a partial load or store costs the same as a whole one
CHECK_BOUNDS = os.environ.get("MINIDL_CHECK_BOUNDS") == "1"
THREADS = _setting("MINIDL_THREADS", min(cores(), 16), range(1, 257))


@cache
def vectors_for(columns: int, most: int = 3) -> int:
    """How many vectors wide a tile should be: wide ones loop less, but may run part empty."""

    def cost(vectors: int) -> float:
        return -(-columns // (vectors * LANES)) * (vectors + 0.25)

    return min(range(1, most + 1), key=cost)


@cache
def tile_for(columns: int, rows_in: int = 1, tallest: int = 8) -> tuple[int, int]:
    """(rows, vectors) of a matrix product's running sums; the rows a multiple of `rows_in`.

    The sums, one row of the right side and one value of the left must all stay in registers. A
    tile one vector wide is short of loads, and may be `tallest` to need fewer for each product.
    """

    def cost(tile: tuple[int, int]) -> float:
        rows, vectors = tile
        loads = (rows + vectors + 1) / rows
        return -(-columns // (vectors * LANES)) * (max(vectors, 1.25 * loads) + 0.1 * loads)

    heights = {
        v: min(tallest if v == 1 else 8, (REGISTERS - 1 - v) // v) // rows_in * rows_in
        for v in (1, 2, 3)
    }
    return min(((rows, vectors) for vectors, rows in heights.items()), key=cost)
