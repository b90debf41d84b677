"""Keras's `constraints`, for custom layers that have such an argument and leave it at None."""

from typing import Any

from minidl.support.arguments import refuse_unsupported
from minidl.support.missing import fallback

__getattr__ = fallback("minidl.constraints")


def get(identifier: Any) -> None:
    """None stands for no constraint, and minidl has no other."""
    refuse_unsupported("minidl", {"constraint": identifier})


serialize = deserialize = get
