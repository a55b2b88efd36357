"""Settings for a process that is dqmap's own. The library never applies them to a caller's."""

import os
import sys


class _NoPandas:
    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def load_arrow() -> None:
    """Arrow imports pandas with its first array, if it can. That takes longer than a small job, so hide it."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy would start threads that only spin
    sys.meta_path.insert(0, _NoPandas)
    try:
        import pyarrow

        pyarrow.array([0])
    finally:
        sys.meta_path.remove(_NoPandas)
