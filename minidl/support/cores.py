"""How many processor cores there are to share work among."""

import os
import sys


def cores() -> int:
    """The cores that this process may use, which in a container can be fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
