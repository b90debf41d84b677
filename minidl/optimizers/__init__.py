"""Optimizers: how a gradient becomes a change of weights."""

from minidl.optimizers.base import Optimizer
from minidl.optimizers.descent import SGD, Adam, AdamW, RMSprop
from minidl.support.arguments import look_up

__all__ = ["SGD", "Adam", "AdamW", "Optimizer", "RMSprop", "get"]


def get(identifier: str | Optimizer) -> Optimizer:
    """The optimizer that a name stands for."""
    makers = {"sgd": SGD, "rmsprop": RMSprop, "adam": Adam, "adamw": AdamW}
    return look_up(identifier, Optimizer, makers)
