"""The Mapper model: what a job's code is given, and what it can do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    import pyarrow as pa

    from dqmap.arrays import Flags, Ints
    from dqmap.counters import Clocked


@dataclass(frozen=True)
class Split:
    """The bytes `[start, start + length)` of a file. A record belongs to the split that holds its first byte."""

    file: str
    start: int
    length: int

    @property
    def end(self) -> int:
        return self.start + self.length


@dataclass(frozen=True)
class Failure:
    """The rows of a batch that failed one check. Arrays have one entry per failing row."""

    reason: str  # the counter that a reject goes to
    rows: Ints  # ascending
    message: str | pa.Array  # never holds a value from the data: it is shown even for sensitive columns
    rule: str | None = None  # the check's id
    column: str | None = None
    values: pa.Array | None = None
    kept: bool = False  # the row stays


@dataclass(frozen=True)
class Change:
    """The rows of a batch that one repair changed."""

    rule: str
    column: str
    rows: Ints
    show: Callable[[int], tuple[str | None, str | None]]  # a row's value before and after


@dataclass(frozen=True)
class Spelling:
    """How a file writes its values, as far as its format shows."""

    delimiter: str = ","


@dataclass
class Context(ABC):
    """A task's link to its job."""

    split: Split
    config: Mapping[str, str] = field(default_factory=dict)  # from -D
    cache: Mapping[str, str] = field(default_factory=dict)  # from --cache: a name's local path
    spelling: Spelling = field(default_factory=Spelling)
    wants_rows: bool = True  # false if nothing would come of writing, as in a plain `check`
    clocks: set[Clocked] = field(default_factory=set)  # the rules note these for the job's verdict

    @abstractmethod
    def batches(self) -> Iterator[pa.RecordBatch]:
        """The split's well-formed records. Asking for the next batch settles the current one."""

    @abstractmethod
    def records(self) -> Iterator[tuple[Any, Any]]:
        """The same, as a key and a value per record."""

    @abstractmethod
    def count(self, name: str | Enum, amount: int = 1) -> None:
        """Adds to one of the job's counters."""

    @abstractmethod
    def write(self, value: Any, *, output: str | None = None, key: Any = None) -> None:
        """Writes a dict, a line of text or an Arrow batch: to OUT, to a named output, or by `key` to the Reducer."""

    @abstractmethod
    def progress(self) -> None:
        """Says that the task is alive, for a long step that takes no records and writes none."""

    @abstractmethod
    def reject(self, reason: str | Enum, rows: Any = None, *, message: str = "", column: str | None = None) -> None:
        """Quarantines the current record, or the `rows` (a mask, or positions) of the current batch."""

    @abstractmethod
    def fail(self, failure: Failure) -> None:
        """Reports a failed check on the current batch. A row's first failure that is not kept names its reason."""

    @abstractmethod
    def repaired(self, change: Change) -> None:
        """Reports a repair on the current batch."""

    @abstractmethod
    def surviving(self) -> Flags:
        """Which rows of the current batch are not rejected so far."""

    @abstractmethod
    def keep_first(self, keys: Mapping[str, Mapping[str, pa.Array]], kept: Collection[str] = ()) -> dict[str, Ints]:
        """Rejects, as `DUPLICATE`, each surviving row whose key is held by an earlier clean row of the job.

        `keys` gives each check id its key columns, by name. A key with a null in it repeats nothing. Call this once
        per batch, after every other check. The ids in `kept` fail without rejecting. Returns the repeats, by id.
        """


class _Lifecycle:
    schemas: ClassVar[Mapping[str | None, pa.Schema]] = {}  # by output, None for OUT; inferred where not given

    def setup(self, ctx: Context) -> None:
        """Runs once, before the first record."""

    def cleanup(self, ctx: Context) -> None:
        """Runs once, after the last record or an exception. It may write."""


class Mapper(_Lifecycle):
    """Handles one record at a time. Each task attempt gets a new instance."""

    def map(self, key: Any, value: Any, ctx: Context) -> None:
        ctx.write(value)

    def run(self, ctx: Context) -> None:
        self.setup(ctx)
        try:
            map_record = self.map
            for key, value in ctx.records():
                map_record(key, value, ctx)
        finally:
            self.cleanup(ctx)


class BatchMapper(_Lifecycle):
    """Handles one Arrow batch at a time. Rules compile into one of these."""

    def map_batch(self, batch: pa.RecordBatch, ctx: Context) -> None:
        ctx.write(batch.filter(ctx.surviving()))

    def run(self, ctx: Context) -> None:
        self.setup(ctx)
        try:
            for batch in ctx.batches():
                self.map_batch(batch, ctx)
        finally:
            self.cleanup(ctx)


class Reducer(_Lifecycle):
    """Handles the values that Mappers wrote under one key, in input order. Keys arrive sorted."""

    def reduce(self, key: Any, values: Iterator[Any], ctx: Context) -> None:
        raise NotImplementedError(f"{type(self).__name__} needs a reduce method")

    def combine(self, key: Any, values: Sequence[Any]) -> Sequence[Any]:
        """Shrinks some of a key's values inside a map task. It may run any number of times."""
        return values

    def partition(self, key: Any, count: int) -> int | None:
        """Which of `count` reduce tasks gets `key`. None leaves it to a hash."""
        return None
