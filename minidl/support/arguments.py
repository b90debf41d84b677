"""Keras's constructor conventions: names that stand for objects, configs, and refusals."""

import inspect
import re
from collections import Counter
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")

# Keras options that minidl lacks, with the values at which they do nothing.
_NEUTRAL: dict[str, tuple[Any, ...]] = {
    "amsgrad": (False,),
    "autocast": (True,),
    "axis": (-1,),
    "centered": (False,),
    "data_format": (None, "channels_last"),
    "ema_momentum": (0.99,),
    "groups": (1,),
    "invert": (False,),
    "jit_compile": (False, "auto"),
    "momentum": (0,),
    "multi_label": (False,),
    "optional": (False,),
    "ragged": (None, False),
    "reduction": ("sum_over_batch_size", "mean", "auto"),
    "renorm": (False,),
    "renorm_momentum": (0.99,),
    "run_eagerly": (False, True),
    "sparse": (None, False),
    "steps_per_execution": (1,),
    "synchronized": (False,),
    "threshold": (0,),
    "use_ema": (False,),
    "validation_freq": (1,),
}
_NEUTRAL_AT_NONE = re.compile(
    r".*_(regularizer|constraint)|lora_(rank|alpha)|quantization_config|renorm_clipping"
    r"|ema_overwrite_frequency|loss_scale_factor|gradient_accumulation_steps|ignore_class"
    r"|loss_weights|weighted_metrics|bounding_box_format|input_axes|output_axes"
    r"|num_labels|label_weights"
)
_INSTEAD = {
    "lr": " Write learning_rate=.",
    "kernel_regularizer": " To keep weights small, use optimizers.AdamW(weight_decay=...).",
    "data_format": " Channels go last: use x.transpose(0, 2, 3, 1).",
}
_layers_named: Counter[str] = Counter()


def refuse_unsupported(owner: str, options: Mapping[str, Any]) -> None:
    """Raise for each leftover option, unless it is a Keras option set to do nothing."""
    for name, value in options.items():
        neutral = (None,) if _NEUTRAL_AT_NONE.fullmatch(name) else _NEUTRAL.get(name, ())
        if value not in neutral:
            raise ValueError(f"{owner} does not support {name}={value!r}.{_INSTEAD.get(name, '')}")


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


class Configurable:
    """An object that keeps each constructor argument in an attribute of the same name."""

    def get_config(self) -> dict[str, Any]:
        """The arguments that would make this object again, following `**options` to the parents."""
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
