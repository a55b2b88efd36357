"""Data-quality rules compiled into map-only cleaning jobs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dqmap.api import check, clean, map
    from dqmap.errors import DqmapError, RunError, UsageError
    from dqmap.jobs.result import Result
    from dqmap.mapper import BatchMapper, Context, Mapper, Reducer
    from dqmap.operations import PipelineResult, replay, run

__version__ = "0.1.0"
__all__ = [
    "BatchMapper",
    "Context",
    "DqmapError",
    "Mapper",
    "PipelineResult",
    "Reducer",
    "Result",
    "RunError",
    "UsageError",
    "check",
    "clean",
    "map",
    "replay",
    "run",
]


def __getattr__(name: str) -> Any:
    """Loads names on first use, so that `dqmap --help` does not wait for Arrow."""
    if name in __all__:
        for module in ("errors", "mapper", "api", "operations"):
            if found := getattr(import_module(f"dqmap.{module}"), name, None):
                return found
    raise AttributeError(f"module 'dqmap' has no attribute '{name}'")
