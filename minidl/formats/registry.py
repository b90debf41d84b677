"""The classes and functions that a script has registered, so that its files can name them."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T")

_registered: dict[str, Any] = {}


def get_custom_objects() -> dict[str, Any]:
    """What `load_model` knows beside its `custom_objects`. You may add to it."""
    return _registered


def register_keras_serializable(
    package: str = "Custom", name: str | None = None
) -> Callable[[T], T]:
    """A decorator, after which a class or function need not be given in `custom_objects`."""

    def register(thing: Any) -> Any:
        _registered[f"{package}>{name or thing.__name__}"] = thing
        return thing

    return register


@contextmanager
def custom_object_scope(custom_objects: Mapping[str, Any]) -> Iterator[None]:
    """Register these for the length of the block."""
    before = dict(_registered)
    _registered.update(custom_objects)
    try:
        yield
    finally:
        _registered.clear()
        _registered.update(before)


def registered_name(thing: Any) -> str:
    return next((name for name, one in _registered.items() if one is thing), thing.__name__)
