"""What to run, and how."""

import os
import pickle
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from fractions import Fraction
from functools import cached_property, lru_cache

import pyarrow as pa

from dqmap.errors import UsageError
from dqmap.formats.options import OutputOptions
from dqmap.mapper import BatchMapper, Mapper, Reducer
from dqmap.runtime.statistics import Statistic
from dqmap.storage import Location

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30}
_DEFAULT_SPLITS = 16  # divides evenly among 2, 4, 8 or 16 workers
_SMALLEST_DEFAULT, _LARGEST_DEFAULT = 8 << 20, 128 << 20


@dataclass(frozen=True, kw_only=True)
class Job:
    """The part of a job that every task is sent."""

    mapper: Callable[[], Mapper | BatchMapper]
    reducer: Callable[[], Reducer] | None = None
    reducers: int = 1
    runs_user_code: bool = False
    quarantines: bool = True
    sensitive: frozenset[str] = frozenset()
    statistics: Sequence[Statistic] = ()
    config: Mapping[str, str] = field(default_factory=dict)
    cache: Mapping[str, Location] = field(default_factory=dict)
    schemas: Mapping[str | None, pa.Schema] = field(default_factory=dict)  # of the outputs known before any data
    output: OutputOptions | None = None  # None writes no parts
    scratch: Location = field(default_factory=lambda: Location("", ""))  # set when the job starts
    partitions: int = 1  # of shuffled keys

    def options_for(self, output: str | None) -> OutputOptions:
        """Named outputs have columns of their own, so they are not partitioned."""
        assert self.output
        return self.output if output is None else OutputOptions(format=self.output.format, header=self.output.header)

    def __reduce__(self) -> tuple[Callable[[bytes], "Job"], tuple[bytes]]:
        return _unpacked, (self._packed,)

    @cached_property
    def _packed(self) -> bytes:
        """Packed once per job and unpacked once per worker, since rules can hold large lookups."""
        import cloudpickle

        return bytes(cloudpickle.dumps({part.name: getattr(self, part.name) for part in fields(self)}))


@lru_cache(maxsize=2)
def _unpacked(packed: bytes) -> Job:
    return Job(**pickle.loads(packed))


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
    fail_on: str = "fail"  # or "warn"
    accept_history: bool = False
    progress: Callable[[int, int], None] | None = None  # bytes done, of how many

    def __post_init__(self) -> None:
        self.split_bytes(0)
        if self.workers is not None and self.workers < 1:
            raise UsageError("--workers must be at least 1")
        if self.fail_on not in ("fail", "warn"):
            raise UsageError(f"--fail-on {self.fail_on}: expected fail or warn")
        if not self.task_timeout > 0:
            raise UsageError("--task-timeout must be more than 0 seconds")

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
