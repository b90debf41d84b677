"""Compiling a function with Numba, once: the machine code is kept on disk.

Numba's own cache watches only the file that defines a function, and its index can be mixed up by
processes that start together. Here each result is one checksummed file, named after everything
that it depends on. A file that is missing, damaged or cannot be written just means compiling.
"""

import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import serialize
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from minidl.fast.runtime import cpu
from minidl.fast.runtime.fingerprint import fingerprint
from minidl.fast.runtime.forking import PREPARING
from minidl.support import files, terminal

# Kernels allocate nothing, so they need no reference counting.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "boundscheck": cpu.CHECK_BOUNDS}

_INTERNAL: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **_OPTIONS}

# Three decorators for what only compiled code calls. The first pastes a function into each caller's
# source, so that an argument can set a block's size. The second pastes its machine code, which is
# much quicker to compile.
inlined: Callable[[Callable[..., Any]], Any] = numba.njit(inline="always", **_INTERNAL)
formula: Callable[[Callable[..., Any]], Any] = numba.njit(forceinline=True, **_INTERNAL)


def linked(function: Any) -> Any:
    """The third, for a function with loops: it is compiled once, and its callers call it."""
    if function.__closure__:  # those that one factory makes must not share a symbol
        function.__qualname__ += _digest(fingerprint(function))
    return numba.njit(**_INTERNAL)(function)


def compiled(function: Any, arguments: tuple[Any, ...], for_python: bool) -> Any:
    """`function` for these Numba types; `for_python` gives it an `entry_point` to call."""
    with PREPARING, global_compiler_lock:
        name = f"{function.__name__}_{_digest(fingerprint(function), arguments, for_python)}"
        path = _folder() / name
        with suppress(OSError, ImportError):  # the second, for a kernel that `exec` defined
            stored = path.read_bytes()
            if stored[:32] == hashlib.sha256(stored[32:]).digest():
                return CompileResult._rebuild(cpu_target.target_context, *pickle.loads(stored[32:]))
        _announce()
        function.__qualname__, plain = name, function.__qualname__  # symbols must not collide
        try:
            options: Any = _INTERNAL | {"no_cpython_wrapper": not for_python}
            result = numba.njit(arguments, nogil=True, **options)(function).overloads[arguments]
        finally:
            function.__qualname__ = plain
        code = serialize.dumps(result._reduce())
        with suppress(OSError), files.replacing(path) as partial:
            partial.write_bytes(hashlib.sha256(code).digest() + code)
        return result


@cache
def _announce() -> None:
    terminal.note("Compiling kernels for this processor. They are kept, so this happens once.")


@cache
def _folder() -> Path:
    """Named after what all kernels depend on: the compiler, its settings and the vector layer."""
    root = os.environ.get("MINIDL_CACHE_DIR") or platformdirs.user_cache_dir("minidl")
    here = Path(__file__)
    sources = [path.read_bytes() for path in (here, *sorted(here.parent.glob("simd/*.py")))]
    versions = numba.__version__, sys.version
    processor = cpu.TARGET, cpu.LANES, cpu.FREE_MASKS, cpu.CHECK_BOUNDS
    settings = [
        (name, value)
        for name, value in sorted(vars(numba.config).items())
        if name.isupper() and not name.endswith(("NUM_THREADS", "CACHE_DIR"))
    ]
    return Path(root, "kernels", _digest(sources, versions, processor, settings))


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
