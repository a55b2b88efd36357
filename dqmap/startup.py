"""Settings for a process that works for dqmap. The library never applies them to a caller's."""

import ctypes
import gc
import os
import sys


class _NoPandas:
    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def collect_less() -> None:
    """Imports make many objects and no garbage, so collecting at the usual pace only slows the start."""
    gc.set_threshold(100_000)


def reuse_memory(wanted: bool = True) -> None:
    """glibc hands each block's arrays back to the system and faults them in again. This has it keep them."""
    if sys.platform == "linux" and (set_option := getattr(ctypes.CDLL(None), "mallopt", None)):
        trim_threshold, mmap_threshold, usual = -1, -3, 128 << 10
        set_option(trim_threshold, 96 << 20 if wanted else int(os.environ.get("MALLOC_TRIM_THRESHOLD_", usual)))
        set_option(mmap_threshold, 32 << 20 if wanted else usual)


def load_arrow() -> None:
    """Arrow imports pandas with its first array, if it can. That takes longer than a small job, so hide it."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy would start threads that only spin
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # one heap, shared with numpy, is 70 MB smaller
    sys.meta_path.insert(0, _NoPandas)
    try:
        import pyarrow

        pyarrow.array([0])
    finally:
        sys.meta_path.remove(_NoPandas)
