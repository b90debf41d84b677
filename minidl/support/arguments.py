"""Keras's constructor conventions: names that stand for objects, configs, and refusals."""

import inspect
import re
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from numbers import Integral
from typing import Any, Self, TypeVar, cast

import numpy as np

T = TypeVar("T")

ENGINES = ("fast", "numpy")

# Keras options that minidl lacks, with the values at which they do nothing.
_NEUTRAL: dict[str, tuple[Any, ...]] = {
    "amsgrad": (False,),
    "autocast": (True,),
    "axis": (-1,),
    "centered": (False,),
    "data_format": (None, "channels_last"),
    "embeddings_freq": (0,),
    "embeddings_metadata": (None,),
    "ema_momentum": (0.99,),
    "groups": (1,),
    "invert": (False,),
    "mask_zero": (False,),
    "rms_scaling": (False,),
    "use_gate": (False,),
    "flash_attention": (None, False),
    "aggregation": ("none",),
    "jit_compile": (False, True, "auto"),
    "momentum": (0,),
    "multi_label": (False,),
    "optional": (False,),
    "profile_batch": (0,),
    "ragged": (None, False),
    "renorm": (False,),
    "renorm_momentum": (0.99,),
    "run_eagerly": (False, True),
    "sparse": (None, False),
    "steps_per_execution": (1,),
    "synchronized": (False,),
    "threshold": (0,),
    "use_ema": (False,),
    "validation_freq": (1,),
    "write_steps_per_second": (False,),
}
_NEUTRAL_AT_NONE = re.compile(
    r".*_(regularizer|constraint)|lora_(rank|alpha)|quantization_config|renorm_clipping"
    r"|ema_overwrite_frequency|loss_scale_factor|gradient_accumulation_steps|ignore_class"
    r"|constraint|mask|sliding_window|weighted_metrics|bounding_box_format|input_axes|output_axes"
    r"|num_labels|label_weights"
)
_INSTEAD = {
    "lr": " Write learning_rate=.",
    "data_format": " Channels go last: use x.transpose(0, 2, 3, 1).",
}
_layers_named: Counter[str] = Counter()


def refuse_unsupported(owner: str, options: Mapping[str, Any]) -> None:
    """Raise for each leftover option, unless it is a Keras option set to do nothing."""
    for name, value in options.items():
        neutral = (None,) if _NEUTRAL_AT_NONE.fullmatch(name) else _NEUTRAL.get(name, ())
        if value not in neutral:
            raise ValueError(f"{owner} does not support {name}={value!r}.{_INSTEAD.get(name, '')}")


@lru_cache(1024)
def snake_case(name: str) -> str:
    """Keras's spelling of a class name: MaxPooling2D is max_pooling2d, and ReLU is re_lu."""
    return re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", name).lower()


def layer_name(class_name: str, given: str | None) -> str:
    """`given`, or the next of dense, dense_1, dense_2..., skipping those of a loaded model."""
    kind = snake_case(class_name)
    count = _layers_named[kind]
    name = given or (f"{kind}_{count}" if count else kind)
    if numbered := re.fullmatch(rf"{kind}(?:_(\d{{1,9}}))?", name):
        _layers_named[kind] = max(count, int(numbered[1] or 0) + 1)
    return name


def clear_session(free_memory: bool = True) -> None:
    """Number new layers from the start again. A model's memory is freed along with the model."""
    _layers_named.clear()


def float_type(dtype: Any) -> str:
    """The name of a dtype that a layer can have."""
    name = dtype if isinstance(dtype, str) else np.dtype(dtype or "float32").name
    return one_of("dtype", name, "float32", "float64")


def look_up(identifier: Any, kind: type[T], makers: Mapping[str, Callable[[], T]]) -> T:
    """An object of `kind`, from itself or from a name such as "he_normal" or "HeNormal"."""
    if isinstance(identifier, kind):
        return identifier
    for name, make in makers.items():
        if isinstance(identifier, str) and _bare(name) == _bare(identifier):
            return make()
    raise ValueError(
        f"Unknown {kind.__name__.lower()} {identifier!r}. Pass an instance of {kind.__name__}, "
        f"or one of: {', '.join(makers)}."
    )


@lru_cache(1024)
def _bare(name: str) -> str:
    return name.replace("_", "").lower()


def one_of(name: str, value: T, *allowed: T) -> T:
    """`value`, if it is among `allowed`."""
    if value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}; got {value!r}.")
    return value


def positive(name: str, value: Any) -> int:
    """`value`, if it is a whole number above zero."""
    if not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a whole number above zero; got {value!r}.")
    return int(value)


def pair(name: str, value: Any) -> tuple[int, int]:
    """(rows, columns), from one positive number or two."""
    both = tuple(value) if isinstance(value, tuple | list) else (value, value)
    if len(both) != 2:
        raise ValueError(f"{name} must be one number or two; got {value!r}.")
    return positive(name, both[0]), positive(name, both[1])


def is_built_in(thing: object) -> bool:
    """Whether a class, a function or an object's class is minidl's own, rather than a script's."""
    return str(getattr(thing, "__module__", "")).startswith("minidl.")


def accepts(kind: type, name: str) -> bool:
    """Whether the constructor of `kind`, or of a parent, has a parameter of that name."""
    constructors = (vars(one)["__init__"] for one in kind.__mro__[:-1] if "__init__" in vars(one))
    return any(name in inspect.signature(one).parameters for one in constructors)


@lru_cache(1024)
def _written_for_keras(kind: Any) -> bool:
    methods = (getattr(kind, name, None) for name in ("call", "__call__", "update_state"))
    return not all(map(is_built_in, filter(inspect.isfunction, methods)))


class Configurable:
    """An object that keeps each constructor argument in an attribute of the same name.

    A class written for Keras, with a `call`, `__call__` or `update_state` of its own, need not: its
    arguments are remembered for it.
    """

    _given: inspect.BoundArguments

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        made = super().__new__(cls)
        if _written_for_keras(cast(Any, cls)):
            with suppress(TypeError):  # the constructor itself says what is wrong
                made._given = inspect.signature(cls.__init__).bind(None, *args, **kwargs)
        return made

    def _remembered(self) -> dict[str, Any]:
        given = self._given
        config: dict[str, Any] = {}
        for name, value in list(given.arguments.items())[1:]:
            kind = given.signature.parameters[name].kind
            if kind == inspect.Parameter.VAR_POSITIONAL:
                raise ValueError(
                    f"{type(self).__name__} takes *{name}, so it needs a get_config()."
                )
            config |= value if kind == inspect.Parameter.VAR_KEYWORD else {name: value}
        if any(one.kind == one.VAR_KEYWORD for one in given.signature.parameters.values()):
            usual = ("name", "trainable", "dtype")
            config |= {name: getattr(self, name) for name in usual if hasattr(self, name)}
        return config

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        return cls(**config)

    def get_config(self) -> dict[str, Any]:
        """The arguments that would make this object again, following `**options` to the parents."""
        if "_given" in vars(self):
            return self._remembered()
        config: dict[str, Any] = {}
        for kind in type(self).__mro__[:-1]:
            if "__init__" not in vars(kind):
                continue
            parameters = list(inspect.signature(vars(kind)["__init__"]).parameters.values())[1:]
            for parameter in parameters:
                if parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
                    continue
                if not hasattr(self, parameter.name):
                    raise ValueError(
                        f"{type(self).__name__} must keep its argument as self.{parameter.name}, "
                        "or define get_config()."
                    )
                config.setdefault(parameter.name, getattr(self, parameter.name))
            if not any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters):
                break
        return config
