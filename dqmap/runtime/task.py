"""One attempt at one split: the Context that a Mapper is given, and what comes back to the driver."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

import numpy as np
import pyarrow as pa

from dqmap.arrays import Flags
from dqmap.counters import Tally
from dqmap.errors import UnreadableFile
from dqmap.formats.source import Cursor, Source
from dqmap.mapper import Change, Context, Failure, Split
from dqmap.runtime.attempt import Attempt, Progress
from dqmap.runtime.job import Job
from dqmap.runtime.outputs import Output, Written
from dqmap.runtime.quarantine import Accountant, Example
from dqmap.runtime.spill import Spill, SpillWriter


@dataclass
class TaskResult:
    cursor: Cursor
    tally: Tally = field(default_factory=Tally)
    examples: list[Example] = field(default_factory=list)
    outputs: dict[str | None, Written] = field(default_factory=dict)
    rejects: Spill | None = None
    unreadable: str | None = None


@dataclass(frozen=True)
class MapTask:
    job: Job
    index: int
    source: Source
    split: Split
    begin: int | None = None

    def __call__(self, attempt: Attempt) -> TaskResult:
        with ExitStack() as on_error:
            ctx = TaskContext(self, attempt, on_error)
            try:
                self.job.mapper().run(ctx)
            except UnreadableFile as error:
                return TaskResult(ctx.cursor, unreadable=str(error))
            result = ctx.close()
            on_error.pop_all()
            return result


class TaskContext(Context):
    def __init__(self, task: MapTask, attempt: Attempt, on_error: ExitStack) -> None:
        job = task.job
        super().__init__(task.split, job.config, spelling=task.source.spelling, wants_rows=bool(job.output))
        self._task, self._attempt = task, attempt
        self.cursor, self._tally = Cursor(task.begin), Tally()
        self._output = self._spill = None
        if job.output and job.scratch:
            self._output = Output(job.scratch / f"{attempt.file_stem()}.part", job.schema, job.output)
            on_error.callback(self._output.abort)
        if job.quarantines and job.scratch:
            self._spill = SpillWriter(job.scratch / f"{attempt.file_stem()}.rejects")
        self._accountant = Accountant(task.split.file, self._tally, job.sensitive, self._spill)

    def batches(self) -> Iterator[pa.RecordBatch]:
        for block in self._task.source.read(self.split, self.cursor):
            self._failures: list[Failure] = []
            self._changes: list[Change] = []
            self._surviving = np.ones(block.batch.num_rows, bool)
            if block.batch.num_rows:
                yield block.batch
            self._accountant.settle(block, self._failures, self._changes, self._surviving)
            self._attempt.beat(Progress(min(self.cursor.ended - self.split.start, self.split.length)))

    def records(self) -> Iterator[tuple[Any, Any]]:
        raise NotImplementedError

    def count(self, name: str | Enum, amount: int = 1) -> None:
        self._tally.counters[name.name if isinstance(name, Enum) else name] += amount

    def write(self, value: Any, *, output: str | None = None, key: Any = None) -> None:
        if self._output:
            self._output.write(value)

    def reject(self, reason: str | Enum, rows: Any = None, *, message: str = "", column: str | None = None) -> None:
        raise NotImplementedError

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

    def keep_first(self, keys: Mapping[str, Mapping[str, pa.Array]]) -> None:
        raise NotImplementedError

    def close(self) -> TaskResult:
        above = self.cursor.above
        self._tally.counters.update(above)
        self._tally.records.update(read=above.total(), skipped=above.total())
        outputs: dict[str | None, Written] = {None: self._output.close()} if self._output else {}
        rejects = self._spill.close() if self._spill else None
        return TaskResult(self.cursor, self._tally, self._accountant.examples, outputs, rejects)
