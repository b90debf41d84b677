"""Optimizers: how a gradient becomes a change of weights."""

from minidl.optimizers import schedules
from minidl.optimizers.adaptive import Adadelta, Adagrad, Adamax, Nadam
from minidl.optimizers.base import Optimizer
from minidl.optimizers.descent import SGD, Adam, AdamW, RMSprop
from minidl.support.arguments import look_up
from minidl.support.missing import fallback

__all__ = [
    "SGD",
    "Adadelta",
    "Adagrad",
    "Adam",
    "AdamW",
    "Adamax",
    "Nadam",
    "Optimizer",
    "RMSprop",
    "get",
    "schedules",
]

__getattr__ = fallback(__name__)


def get(identifier: str | Optimizer) -> Optimizer:
    """The optimizer that a name stands for."""
    kinds = (SGD, RMSprop, Adam, AdamW, Nadam, Adamax, Adagrad, Adadelta)
    return look_up(identifier, Optimizer, {kind.__name__.lower(): kind for kind in kinds})
