"""How a command or a lesson ends when it cannot go on: one message and a non-zero status."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from minidl.support.terminal import note


@contextmanager
def clear_errors() -> Iterator[None]:
    """Turn bad input, a failing disk or Ctrl-C into one line on stderr, and exit.

    Any other exception is a fault in the program, and keeps its traceback. So does every
    exception when the environment variable MINIDL_TRACEBACK is set.
    """
    try:
        yield
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python must not flush to it again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise SystemExit(141) from None
    except KeyboardInterrupt as interrupt:
        note(" ".join(["Interrupted.", *getattr(interrupt, "__notes__", [])]))
        raise SystemExit(130) from None
    except (ValueError, OSError, ImportError, FloatingPointError, MemoryError) as error:
        if os.environ.get("MINIDL_TRACEBACK"):
            raise
        message = str(error) or type(error).__name__
        if isinstance(error, OSError) and error.strerror:
            message = ": ".join(map(str, filter(None, [error.strerror, error.filename]))) + "."
        note(" ".join([f"Error: {message}", *getattr(error, "__notes__", [])]))
        raise SystemExit(1) from None
