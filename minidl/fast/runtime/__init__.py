"""What kernels run on: vectors, threads, buffers, and the cache of machine code."""
