"""From a folder of photos to a model and an honest report: the functions behind the commands."""

import importlib
from typing import Any

_HOMES = {
    "check": "audit.findings",
    "train": "commands.train",
    "evaluate": "commands.evaluate",
    "predict": "commands.predict",
    "compare": "commands.compare",
    "report": "reporting.pages",
}


def __getattr__(name: str) -> Any:
    """Import a command's function when it is first used, so that the lessons start quickly."""
    if name not in _HOMES:
        raise AttributeError(f"minidl.workflow has no {name!r}.")
    return getattr(importlib.import_module(f"minidl.workflow.{_HOMES[name]}"), name)
