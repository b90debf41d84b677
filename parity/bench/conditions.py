"""What every side runs under: the same cores, the same thread count, and no GPU."""

import os
import sys
from pathlib import Path

AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+avx",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
}
# glibc hands large freed blocks back to the system, and faulting them in again can double a step's
# time in PyTorch. Peers are spared that; minidl runs as it does for a user who sets nothing.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**34)}
_THREAD_COUNTS = (
    *("MINIDL_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"),
    *("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"),
)


def use_cores(count: int) -> None:
    """Keep this process and its children to `count` cores, where the system allows that."""
    if sys.platform == "linux":
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:count])


def environment(threads: int, extra: dict[str, str]) -> dict[str, str]:
    """This process's variables, with OpenBLAS left to recognise the CPU by itself."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    }
    fixed = {"KERAS_BACKEND": "tensorflow", "CUDA_VISIBLE_DEVICES": "-1"}
    # Commands run in other folders, and must time this copy of minidl rather than an installed one.
    fixed["PYTHONPATH"] = str(Path(__file__).resolve().parents[2])
    return inherited | fixed | dict.fromkeys(_THREAD_COUNTS, str(threads)) | extra
