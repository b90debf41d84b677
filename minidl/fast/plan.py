"""Which chains of layers have a compiled step."""

from collections.abc import Callable

from minidl.backprop import Program
from minidl.layer import Array
from minidl.optimizers import Optimizer


def substitute(program: Program) -> Program:
    return program


def update_rule(optimizer: Optimizer) -> Callable[..., Array]:
    return optimizer.update
