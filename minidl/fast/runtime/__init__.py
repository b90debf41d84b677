"""What kernels run on: vectors, threads, buffers, and the cache of machine code."""


class BadSetting(ValueError):
    """A MINIDL_ environment variable has a value that it cannot take."""
