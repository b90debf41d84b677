"""All that a function's machine code depends on, found by following the names that it uses."""

from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_LITERALS = int, float, complex, str, bytes, frozenset, slice, np.generic


def fingerprint(function: Any) -> list[Any]:
    """The bytecode and constants of `function` and of all that it calls, wherever they are defined.

    Numba freezes the values of globals and closures into the code, so those count too.
    """
    found: list[Any] = []
    visited: set[object] = set()

    def visit(value: Any, names: tuple[str, ...] = ()) -> None:
        if isinstance(value, ModuleType):  # any name in the code may be one of its attributes
            if (value, names) not in visited:
                visited.add((value, names))
                visit([vars(value)[name] for name in names if name in vars(value)], names)
        elif isinstance(value, tuple | list):
            found.append((type(value).__name__, getattr(value, "_fields", len(value))))
            for one in value:
                visit(one, names)
        elif isinstance(value, CodeType):
            found.append((value.co_code, value.co_names, value.co_varnames, value.co_freevars))
            visit(value.co_consts)
        elif isinstance(value, np.ndarray):
            found.append((value.dtype, value.shape, value.tobytes()))
        elif isinstance(value, _LITERALS):
            found.append(repr(value))
        else:
            found.append(getattr(value, "__qualname__", type(value).__name__))
            inner = getattr(value, "__wrapped__", value)  # what Numba's decorators were given
            if isinstance(inner, FunctionType) and inner not in visited and _is_followed(inner):
                visited.add(inner)
                found.append(
                    (inner.__module__, sorted(getattr(value, "targetoptions", {}).items()))
                )
                visit([inner.__code__, inner.__defaults__])
                names, scope = _names(inner.__code__), inner.__globals__
                visit([cell.cell_contents for cell in inner.__closure__ or ()], names)
                visit([scope[name] for name in names if name in scope], names)

    visit(function)
    return found


def _is_followed(function: FunctionType) -> bool:
    """The cache's folder already stands for the libraries and for the vector layer."""
    module = f"{function.__module__}."
    return not module.startswith(("numba.", "llvmlite.", "numpy.", "minidl.fast.runtime.simd."))


def _names(code: CodeType) -> tuple[str, ...]:
    inner = (one for one in code.co_consts if isinstance(one, CodeType))
    return (*code.co_names, *(name for one in inner for name in _names(one)))
