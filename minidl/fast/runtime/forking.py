"""A fork waits until no thread is loading or compiling kernels.

A forked child has only the thread that forked. It would wait for ever on a lock of Numba's, or of
a module being imported, that another thread held at that moment.
"""

import os
import threading

PREPARING = threading.RLock()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=PREPARING.acquire,
        after_in_parent=PREPARING.release,
        after_in_child=PREPARING.release,
    )
