"""What to run, and how."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction

import pyarrow as pa

from dqmap.errors import UsageError
from dqmap.formats.options import OutputOptions
from dqmap.mapper import BatchMapper, Mapper
from dqmap.storage import Location

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30}
_DEFAULT_SPLITS = 16  # divides evenly among 2, 4, 8 or 16 workers
_SMALLEST_DEFAULT, _LARGEST_DEFAULT = 8 << 20, 128 << 20


@dataclass(frozen=True)
class Job:
    """The part of a job that every task is sent."""

    mapper: Callable[[], Mapper | BatchMapper]
    schema: pa.Schema | None = None  # of OUT, if it is known before the data is read
    output: OutputOptions | None = None  # None writes no parts
    scratch: Location | None = None  # None if the job keeps nothing
    quarantines: bool = False
    sensitive: frozenset[str] = frozenset()
    config: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How a job is run. None of these changes its rows or counters, except `params`."""

    split_size: int | str | None = None
    workers: int | None = None
    work_dir: str | os.PathLike[str] | None = None
    params: Mapping[str, str] = field(default_factory=dict)
    cluster: str | None = None
    resume: bool = False
    task_timeout: float = 600
    progress: Callable[[int, int], None] | None = None  # bytes done, of how many

    def __post_init__(self) -> None:
        self.split_bytes(0)
        if self.workers is not None and self.workers < 1:
            raise UsageError("--workers must be at least 1")

    @property
    def worker_count(self) -> int:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return self.workers or cores or 1

    def split_bytes(self, input_bytes: int) -> int:
        if self.split_size is None:
            return min(max(-(-input_bytes // _DEFAULT_SPLITS), _SMALLEST_DEFAULT), _LARGEST_DEFAULT)
        size = re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmg]i?|)b?", str(self.split_size).lower())
        if not size or (count := int(Fraction(size[1]) * _UNITS[size[2]])) < 1:
            raise UsageError(f"--split-size {self.split_size}: expected a size such as 64MiB, or 1 or more bytes")
        return count
