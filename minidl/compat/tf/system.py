"""What TensorFlow says about devices, answered for one CPU; and its small helpers."""

import functools
import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from types import ModuleType
from typing import Any, NamedTuple, NoReturn

from minidl.support.missing import fallback

__all__ = ["compat", "config", "device", "distribute", "function", "get_logger", "print", "test"]

print = print


def namespace(path: str, **members: Any) -> Any:
    """The module `tf.<path>`, which gives advice for any other name."""
    module = ModuleType(f"minidl.tf.{path}")
    vars(module).update(members, __getattr__=fallback(module.__name__))
    return module


def nameable(function: Callable[..., Any]) -> Callable[..., Any]:
    """Let a function take `name=`, which in TensorFlow only labels a node of its graph."""

    @functools.wraps(function)
    def call(*args: Any, name: str | None = None, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    return call


class Device(NamedTuple):
    name: str
    device_type: str


def _devices(device_type: str | None = None) -> list[Device]:
    return [Device("/physical_device:CPU:0", "CPU")] if device_type in (None, "CPU") else []


def _nothing_to_set(*arguments: Any, **options: Any) -> None:
    """Settings for GPUs and for TensorFlow's own compiler, neither of which is here."""


def _no_tpu(*arguments: Any, **options: Any) -> NoReturn:
    raise ValueError("There is no TPU: minidl runs on the CPU.")  # the error that scripts catch


_no_tpu.connect = _no_tpu  # type: ignore[attr-defined]


class Strategy:
    """Any way of sharing work among devices, when there is one device."""

    num_replicas_in_sync = 1

    def __init__(self, *devices: Any, **options: Any) -> None: ...

    def scope(self) -> AbstractContextManager[None]:
        return nullcontext()


def device(device_name: str) -> AbstractContextManager[None]:
    """Like TensorFlow where a device is absent, it runs the block on the CPU."""
    return nullcontext()


def function(func: Callable[..., Any] | None = None, **options: Any) -> Any:
    """The function as it is: a model's layers are compiled without being asked."""
    return func or (lambda given: given)


def get_logger() -> logging.Logger:
    return logging.getLogger("minidl")


_device_functions = {
    "list_physical_devices": _devices,
    "list_logical_devices": _devices,
    "get_visible_devices": _devices,
    "set_visible_devices": _nothing_to_set,
}
config = namespace(
    "config",
    **_device_functions,
    run_functions_eagerly=_nothing_to_set,
    optimizer=namespace("config.optimizer", set_jit=_nothing_to_set),
    experimental=namespace(
        "config.experimental",
        **_device_functions,
        set_memory_growth=_nothing_to_set,
        enable_op_determinism=_nothing_to_set,  # one seed gives one result already
    ),
)
distribute = namespace(
    "distribute",
    get_strategy=Strategy,
    MirroredStrategy=Strategy,
    OneDeviceStrategy=Strategy,
    cluster_resolver=namespace("distribute.cluster_resolver", TPUClusterResolver=_no_tpu),
)
test = namespace(
    "test",
    gpu_device_name=lambda: "",
    is_built_with_cuda=lambda: False,
    is_gpu_available=lambda *arguments, **options: False,
)
compat = namespace(
    "compat",
    as_bytes=lambda text: text.encode() if isinstance(text, str) else bytes(text),
    as_str=lambda text: text if isinstance(text, str) else text.decode(),
)
