"""What a measurement was made on, and how much memory it took."""

import platform
import re
import sys
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

from minidl.support.cores import cores


def cpu() -> str:
    """The processor's name, and the number of cores that this process may use."""
    name = platform.processor() or platform.machine()
    if sys.platform == "linux":
        name = _from_proc("cpuinfo", "model name") or name
    return f"{name}, {cores()} cores"


def versions(packages: Iterable[str]) -> dict[str, str]:
    """The versions of Python and of installed packages, without importing them."""
    return {"python": platform.python_version()} | {one: metadata.version(one) for one in packages}


def peak_megabytes() -> float | None:
    """The most memory that this process has held, or None on Windows, which does not say."""
    if sys.platform == "linux":  # there, getrusage counts what the parent held too
        return int(_from_proc("self/status", "VmHWM").split()[0]) * 1024 / 1e6
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return None


def _from_proc(file: str, field: str) -> str:
    text = Path("/proc", file).read_text(encoding="utf-8")
    match = re.search(rf"^{field}\s*:\s*(.*)", text, re.MULTILINE)
    return match[1] if match else ""
