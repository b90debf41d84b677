"""From a folder of photos to a model and an honest report: the functions behind the commands."""

import importlib.util
import os
from typing import Any

_HOMES = {
    "check": "audit.examining",
    "train": "commands.train",
    "evaluate": "commands.evaluate",
    "predict": "commands.predict",
    "compare": "commands.compare",
    "report": "reporting.pages",
}

# A command that a notebook starts inherits the notebook's way of showing plots. Where that is not
# installed, matplotlib refuses to be imported, although our plots only ever go to files.
for _package, _words in {"matplotlib_inline": ["inline"], "ipympl": ["ipympl", "widget"]}.items():
    _asked = any(word in os.environ.get("MPLBACKEND", "") for word in _words)
    if _asked and not importlib.util.find_spec(_package):
        del os.environ["MPLBACKEND"]


def __getattr__(name: str) -> Any:
    """Import a command's function when it is first used, so that the lessons start quickly."""
    if name not in _HOMES:
        raise AttributeError(f"minidl.workflow has no {name!r}.")
    return getattr(importlib.import_module(f"minidl.workflow.{_HOMES[name]}"), name)
