"""Explicit vectors for Numba, and the few other machine operations that Python cannot spell.

A block is a small matrix held in registers: `rows` by `vectors` vectors of LANES float32 each.
Arithmetic on blocks broadcasts as NumPy's does, and is unrolled when the kernel is compiled.
"""

from minidl.fast.runtime.simd.blocks import (
    absolute,
    anywhere,
    every,
    fma,
    full,
    keep_rolled,
    low_bits_as_exponent,
    row_maxima,
    row_sums,
    sliding_fma,
    sqrt,
    transposed,
    where,
)
from minidl.fast.runtime.simd.memory import (
    add_to,
    broadcast,
    load,
    load_or_zeros,
    prefetch,
    spaced,
    store,
    store_or_skip,
    take,
)
from minidl.fast.runtime.simd.sharing import atomic, bind, call, call_compiled, word_at
from minidl.fast.runtime.simd.unrolling import unrolled

__all__ = [
    "absolute", "add_to", "anywhere", "atomic", "bind", "broadcast", "call", "call_compiled",
    "every", "fma", "full", "keep_rolled", "load", "load_or_zeros", "low_bits_as_exponent",
    "prefetch", "row_maxima", "row_sums", "sliding_fma", "spaced", "sqrt", "store", "store_or_skip",
    "take", "transposed", "unrolled", "where", "word_at",
]  # fmt: skip
