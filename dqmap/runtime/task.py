"""One attempt at one split: the Context that a Mapper is given, and what comes back to the driver."""

import json
import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from itertools import chain, repeat
from operator import length_hint
from typing import Any

import numpy as np
import pyarrow as pa

from dqmap.arrays import NO_ROWS, Flags, Ints, arrow_flags, flags
from dqmap.counters import Tally, counter_name
from dqmap.errors import UnreadableFile
from dqmap.formats.plain import PlainSource
from dqmap.formats.source import Block, Cursor, Source
from dqmap.mapper import Change, Failure, Split
from dqmap.runtime.attempt import Attempt, Progress
from dqmap.runtime.context import WritingContext
from dqmap.runtime.duplicates import Duplicates, row_ids
from dqmap.runtime.job import Job
from dqmap.runtime.linesets import LineSet
from dqmap.runtime.outputs import Written
from dqmap.runtime.quarantine import Accountant, Example
from dqmap.runtime.reducing import PairWriter
from dqmap.runtime.shuffle import KeyWriter, Shuffled
from dqmap.runtime.spill import Spill, SpillWriter
from dqmap.runtime.statistics import Observed

_LONGEST_RUN = 4096  # records between two signs of life
_RUN_SECONDS = 0.05


@dataclass
class TaskResult:
    cursor: Cursor
    tally: Tally = field(default_factory=Tally)
    examples: list[Example] = field(default_factory=list)
    outputs: dict[str | None, Written] = field(default_factory=dict)
    observed: Observed = field(default_factory=Observed)
    rejects: Spill | None = None
    keys: dict[str, Shuffled] = field(default_factory=dict)  # by `unique` check
    lenient_keys: Collection[str] = ()  # those checks among them that keep a repeat's row
    pairs: Shuffled | None = None  # for the Reducer
    rejected_lines: list[LineSet] = field(default_factory=list)
    unreadable: str | None = None


@dataclass(frozen=True)
class MapTask:
    job: Job
    index: int
    source: Source
    split: Split
    begin: int | None = None
    duplicates: Duplicates | None = None  # once they are known

    @property
    def name(self) -> str:
        return f"map-{self.index:05}"

    @property
    def description(self) -> str:
        return f"split {self.index} ({self.split.file}, bytes {self.split.start}-{self.split.end})"

    def __call__(self, attempt: Attempt) -> TaskResult:
        ctx = MapContext(self, attempt)
        try:
            with ctx.running():
                self.job.mapper().run(ctx)
                return ctx.close()
        except UnreadableFile as error:
            return TaskResult(ctx.cursor, unreadable=str(error))


class MapContext(WritingContext):
    def __init__(self, task: MapTask, attempt: Attempt) -> None:
        job = task.job
        super().__init__(job, task.split, attempt, writes_out=not job.reducer)
        self._task, self.spelling, self.cursor = task, task.source.spelling, Cursor(task.begin)
        self._spill = SpillWriter(self._stem.with_suffix(".rejects")) if job.quarantines else None
        self._accountant = Accountant(task.split.file, self._tally, job.sensitive, self._spill)
        self._keys: dict[str, KeyWriter] = {}
        self._lenient_keys: Collection[str] = ()
        self._pairs = PairWriter(job, self._stem.with_suffix(".pairs")) if job.reducer else None
        if self._pairs:
            self.write = self._pairs.write_through(self.write)  # type: ignore[method-assign]
        self._batches = self._read()
        self._block: Block | None = None
        self._run: tuple[Iterator[Any], int] | None = None  # the keys still to come, and the row after the last

    def batches(self) -> Iterator[pa.RecordBatch]:
        return self._batches

    def records(self) -> Iterator[tuple[Any, Any]]:
        return chain.from_iterable(self._runs())

    def reject(self, reason: str | Enum, rows: Any = None, *, message: str = "", column: str | None = None) -> None:
        if self._block is None or (rows is None and self._run is None):
            raise ValueError("reject needs a record in hand, or the rows of a batch")
        name = counter_name(reason)
        message = message or f"was rejected as {name}"
        if rows is not None:
            self.fail(Failure(name, _positions(rows, len(self._surviving)), message, column=column))
        elif self._surviving[row := self._row()]:
            self._surviving[row] = False
            self._rejected.setdefault((name, column), {})[row] = message

    def fail(self, failure: Failure) -> None:
        if len(failure.rows):
            self._failures.append(failure)
            if not failure.kept:
                self._surviving[failure.rows] = False

    def repaired(self, change: Change) -> None:
        if len(change.rows):
            self._changes.append(change)

    def surviving(self) -> Flags:
        return self._surviving.copy()

    def keep_first(self, keys: Mapping[str, Mapping[str, pa.Array]], kept: Collection[str] = ()) -> dict[str, Ints]:
        assert self._block
        self._lenient_keys, repeats = kept, dict.fromkeys(keys, NO_ROWS)
        ids, eligible = row_ids(self._task.index, self._block.places.lines(self._block.numbers)), self.surviving()
        for rule, key in keys.items():
            if self._task.duplicates:
                self.fail(failure := replace(self._task.duplicates.failure(rule, key, ids), kept=rule in kept))
                repeats[rule] = failure.rows
                continue
            if rule not in self._keys:
                self._keys[rule] = KeyWriter(self._stem.with_suffix(f".keys{len(self._keys)}"), self._job.partitions)
            whole = np.logical_and.reduce([eligible, *(flags(c.is_valid()) for c in key.values() if c.null_count)])
            self._keys[rule].add(ids[whole], [column.filter(arrow_flags(whole)) for column in key.values()])
        return repeats

    def close(self) -> TaskResult:
        for _ in self._batches:  # a `run` of the Mapper's own may have stopped early
            pass
        above = self.cursor.above
        self._tally.counters.update(above)
        self._tally.records.update(read=above.total(), skipped=above.total())
        return TaskResult(
            self.cursor,
            self._tally,
            self._accountant.examples,
            self._close_outputs(),
            self._observer.close(),
            self._spill.close() if self._spill else None,
            {rule: writer.close() for rule, writer in self._keys.items()},
            self._lenient_keys,
            self._pairs.close() if self._pairs else None,
            self._accountant.rejected_lines,
        )

    def _read(self) -> Iterator[pa.RecordBatch]:
        for block in self._task.source.read(self.split, self.cursor):
            self._failures, self._changes = list[Failure](), list[Change]()
            self._rejected: dict[tuple[str, str | None], dict[int, str]] = {}  # messages by reason, column and row
            self._surviving = np.ones(block.batch.num_rows, bool)
            if block.batch.num_rows:
                self._block = block
                self._beat(0, is_exact=False)
                yield block.batch
                self._block = self._run = None
            for (reason, column), messages in self._rejected.items():
                rows, texts = np.array(list(messages)), pa.array(list(messages.values()), pa.string())
                self._failures.append(Failure(reason, rows, texts, column=column))
            self._accountant.settle(block, self._failures, self._changes, self._surviving)
            self._beat()

    def _runs(self) -> Iterator[Iterator[tuple[Any, Any]]]:
        """Records in runs that grow while the Mapper is quick, so that nothing of ours runs per record."""
        size, suspect = 1, self._attempt.suspect
        for batch in self._batches:
            assert self._block
            lines = self._block.places.lines(self._block.numbers)
            offsets = self._block.places.offsets(self._block.numbers)
            start, positions = 0, lines + self.split.start if offsets is None else offsets
            while start < len(batch):
                # Where the previous attempt was lost, go singly, so that a crash or hang names its record.
                is_suspect = suspect is not None and suspect - _LONGEST_RUN < lines[start] < suspect + _LONGEST_RUN
                end = min(start + (1 if is_suspect else size), len(batch))
                keys, values = self._as_python(batch, slice(start, end), positions[start:end])
                self._run, began = (coming := iter(keys), end), time.monotonic()
                self._beat(start, is_exact=end - start == 1)
                yield zip(coming, values, strict=True)
                size = min(2 * size, _LONGEST_RUN) if time.monotonic() - began < _RUN_SECONDS else max(size // 2, 1)
                start = end

    def _as_python(self, batch: pa.RecordBatch, rows: slice, positions: Ints) -> tuple[list[Any], Any]:
        source = self._task.source
        if self._block and getattr(source, "holds_objects", False):  # JSON, whose batches hold only text
            texts = self._block.places.raw(self._block.numbers[rows])[0].to_pylist()
            return positions.tolist(), (json.loads(text.lstrip("\ufeff")) for text in texts)
        columns = [column.to_pylist() for column in batch[rows].columns]
        if isinstance(source, PlainSource):
            return (positions.tolist(), *columns)[-2:]
        return positions.tolist(), map(dict, map(zip, repeat(batch.schema.names), zip(*columns, strict=True)))

    def _row(self) -> int:
        assert self._run
        coming, end = self._run
        return end - length_hint(coming) - 1

    def _note_record(self) -> None:
        if self._run:
            self._beat(max(self._row(), 0))

    def _beat(self, row: int | None = None, *, is_exact: bool = True) -> None:
        line = record = None
        if self._block and row is not None and self._job.runs_user_code:
            number = self._block.numbers[row : row + 1]
            line = int(self._block.places.lines(number)[0])
            record = None if self._job.sensitive else self._block.places.raw(number)[0][0].as_py()[:200]
        done = max(min(self.cursor.ended - self.split.start, self.split.length), 0)
        self._attempt.beat(Progress(done, self.cursor.began, line, record, is_exact))


def _positions(rows: Any, count: int) -> Ints:
    """A mask or a list of positions, as ascending positions."""
    if isinstance(rows, pa.ChunkedArray):
        rows = rows.combine_chunks()
    given = flags(rows) if isinstance(rows, pa.BooleanArray) else np.asarray(rows)
    if given.dtype == bool:
        if len(given) != count:
            raise ValueError(f"reject got a mask of {len(given)} entries for a batch of {count} rows")
        return np.flatnonzero(given)
    return np.unique(np.arange(count)[given.astype(np.intp)])
