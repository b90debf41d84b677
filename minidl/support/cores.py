"""How many processor cores there are to share work among."""

import math
import os
import sys
from contextlib import suppress
from pathlib import Path

CONTROL_GROUP = Path("/sys/fs/cgroup")  # where Linux states a container's limits


def cores() -> int:
    """The cores that this process may use: within a container's quota, and MINIDL_THREADS."""
    present = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    asked = os.environ.get("MINIDL_THREADS", "")
    return min(present, _quota() or present, (asked.isdecimal() and int(asked)) or present)


def _quota() -> int | None:
    """The processor time allowed, in cores. joblib reads this too, but is slow to import."""
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):  # no limit is written as "max", or as -1
            words = " ".join((CONTROL_GROUP / name).read_text("ascii") for name in files).split()
            allowed, period = map(int, words)
            return math.ceil(allowed / period) if allowed > 0 else None
    return None
