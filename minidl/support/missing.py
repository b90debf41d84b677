"""Hooks for names that a Keras script asks for and the core does not define.

Each turns to `minidl.compat`, and only when such a name is asked for.
"""

import dis
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn


def _advice() -> ModuleType:
    from minidl.compat import advice

    return advice


def stand_in(path: str) -> Any:
    """What stands in for the dotted name `path`, or None."""
    return _advice().stand_in(path)


def fallback(module: str) -> Callable[[str], Any]:
    """A `__getattr__` for `module`: the name's stand-in from `compat`, or an error with advice."""

    def look_up(name: str) -> Any:
        path = f"{module}.{name}"
        if name.startswith("_") or path in sys.modules:  # a probe, or a module still loading
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        if (found := stand_in(path)) is not None:
            return found
        # `from x import y` drops the text of an AttributeError, and `hasattr` takes no other kind.
        caller = sys._getframe(1)
        while caller.f_code.co_name == "__getattr__" and caller.f_back:
            caller = caller.f_back
        importing = caller.f_code.co_code[caller.f_lasti] == dis.opmap["IMPORT_FROM"]
        raise (ImportError if importing else AttributeError)(_advice().message(path))

    return look_up


class ModuleAdvice:
    """The last of `sys.meta_path`: it speaks when `import minidl.x.y` has found no such module."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> None:
        if name.startswith("minidl.") and _advice().advice_for(name):
            raise ModuleNotFoundError(_advice().message(name), name=name)


class Lacking:
    """A method that minidl does not have, and has advice for."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, instance: Any, owner: type) -> NoReturn:
        raise AttributeError(_advice().message(f"{owner.__name__}.{self.name}"))


class RetiredModelMethods:
    """The methods of a model that Keras itself has dropped, and old scripts still call."""

    evaluate_generator = Lacking()
    fit_generator = Lacking()
    predict_classes = Lacking()
    predict_generator = Lacking()
    predict_proba = Lacking()
