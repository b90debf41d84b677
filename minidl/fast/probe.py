"""Whether kernels can run here at all. Importing this does not import Numba."""

from functools import cache
from importlib import import_module

import numpy as np

from minidl.fast.runtime import BadSetting
from minidl.fast.runtime.forking import PREPARING
from minidl.support import terminal


def kernels_work() -> bool:
    """Tries one kernel, the first time. If that fails it says so, and models run in NumPy."""
    with PREPARING:
        return _tried()


@cache
def _tried() -> bool:
    try:
        _run_a_kernel()
    except (BadSetting, MemoryError):
        raise
    except Exception as error:  # we use Numba's internals, and a new release can break any of them
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        terminal.note(f"Using the NumPy engine, which is slower: Numba cannot compile ({cause}).")
        return False
    return True


def _run_a_kernel() -> None:
    import numba

    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        raise RuntimeError("NUMBA_DISABLE_JIT is set")
    for name in ("substitution", "whole_step"):  # all that an engine imports, while forks wait
        import_module(f"minidl.fast.{name}")
    from minidl.fast.kernels.channelwise import add

    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    if not np.array_equal(add(x, x), 2 * x):
        raise ArithmeticError("a kernel gave a wrong sum")
