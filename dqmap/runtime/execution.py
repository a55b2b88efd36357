"""A job's tasks, from its splits to finished parts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

import pyarrow as pa

from dqmap.counters import FOOTER, Tally
from dqmap.errors import RunError
from dqmap.formats.options import OutputOptions
from dqmap.formats.schemas import merge_schemas
from dqmap.formats.source import Source
from dqmap.mapper import Split
from dqmap.runtime import quarantine
from dqmap.runtime.attempt import Attempt
from dqmap.runtime.driver import Driver, OutOfAttempts
from dqmap.runtime.job import Job, Settings
from dqmap.runtime.outputs import Written, write_all
from dqmap.runtime.quarantine import Example
from dqmap.runtime.spill import Spill
from dqmap.runtime.task import MapTask, TaskResult
from dqmap.storage import Location


@dataclass(frozen=True)
class Mapped:
    """A split's winning attempt."""

    task: MapTask
    result: TaskResult
    lines_before: int

    @property
    def split(self) -> Split:
        return self.task.split

    @property
    def examples(self) -> list[Example]:
        return [replace(example, line=example.line + self.lines_before) for example in self.result.examples]


class Execution:
    def __init__(self, job: Job, sources: Sequence[Source], driver: Driver, settings: Settings) -> None:
        self.job, self.driver, self.settings = job, driver, settings
        size = settings.split_bytes(sum(source.file.size for source in sources))
        splits = [(source, split) for source in sources for split in source.splits(size)]
        self.tasks = {f"map-{index:05}": MapTask(job, index, *pair) for index, pair in enumerate(splits)}
        self.results: dict[str, TaskResult | OutOfAttempts] = {}
        self.mapped: list[Mapped] = []  # of the readable files, in input order
        self.unreadable: dict[str, str] = {}  # the cause, by file

    def map_splits(self) -> None:
        while to_run := self._survey():
            self.tasks |= to_run
            for name in to_run:
                self.results.pop(name, None)
            self._run(to_run)

    def _run(self, tasks: dict[str, MapTask]) -> None:
        total = sum(task.split.length for task in self.tasks.values())
        done = sum(self.tasks[name].split.length for name in self.results)

        def on_result(name: str, result: TaskResult) -> None:
            nonlocal done
            done += tasks[name].split.length

        def on_tick(under_way: int) -> None:
            if self.settings.progress:
                self.settings.progress(done + under_way, total)

        self.results |= self.driver.run(tasks, on_result, on_tick)

    def _survey(self) -> dict[str, MapTask]:
        """The tasks that have yet to run, or that began somewhere other than where their neighbour ended."""
        self.mapped, self.unreadable, to_run = [], {}, dict[str, MapTask]()
        for file, named in groupby(self.tasks.items(), lambda item: item[1].split.file):
            mapped: list[Mapped] = []
            again: dict[str, MapTask] = {}
            ended: int | None = 0
            lines, cause = 0, None
            for name, task in named:
                result = self.results.get(name)
                began = None if result is None else _began(result)
                begin = None if ended is None else min(ended, task.split.end)
                if result is None:
                    again[name], ended = task, None
                elif None not in (began, begin) and began != begin:
                    again[name], ended = replace(task, begin=begin), None
                elif isinstance(result, OutOfAttempts):
                    if not again and not to_run:
                        raise result.error(_describe(task))
                    ended = None
                elif result.unreadable and not again:
                    cause = result.unreadable
                    break
                else:
                    mapped.append(Mapped(task, result, lines))
                    lines += result.cursor.lines
                    ended = (
                        max(ended or 0, result.cursor.ended) if ended is not None or began != task.split.end else None
                    )
            to_run |= again
            if cause := cause or (None if to_run else _footer_fault(mapped)):
                self.unreadable[file] = cause
            else:
                self.mapped += mapped
        return to_run

    def tally(self) -> Tally:
        for mapped in self.mapped:
            if not mapped.result.tally.balances:
                raise RunError(
                    f"{_describe(mapped.task)} lost count of its records: {dict(mapped.result.tally.records)}"
                )
        return Tally.of(mapped.result.tally for mapped in self.mapped)

    def finish_quarantine(self, folder: Location) -> list[Location]:
        """Writes the rejects as Parquet, now that each split knows its first line."""
        spills = [(m.result.rejects, m) for m in self.mapped if m.result.rejects and m.result.rejects.extents]
        written = self.driver.run_all(
            "quarantine", [partial(_write_rejects, spill, m.split.file, m.lines_before, folder) for spill, m in spills]
        )
        if sum(part.rows for part in written) != sum(m.result.tally.records["rejected"] for m in self.mapped):
            raise RunError("the quarantine does not hold one row for each reject")
        return [part.files[""] for part in written]

    def finish_parts(
        self, output: str | None, scratch: Location, options: OutputOptions, base: pa.Schema
    ) -> list[Written]:
        """An output's parts in input order, all with the columns of `base` and then any others. At least one."""
        shares = [m.result.outputs[output] for m in self.mapped if output in m.result.outputs]
        if shares and not any(share.spill for share in shares):
            return shares
        schema = merge_schemas([base, *(share.schema for share in shares)])
        spills = [share.spill for share in shares if share.spill] or [Spill(scratch, ())]
        return self.driver.run_all("part", [partial(_write_part, spill, scratch, schema, options) for spill in spills])


def _began(result: TaskResult | OutOfAttempts) -> int | None:
    return result.progress.began if isinstance(result, OutOfAttempts) else result.cursor.began


def _describe(task: MapTask) -> str:
    return f"split {task.index} ({task.split.file}, bytes {task.split.start}-{task.split.end})"


def _footer_fault(file: Sequence[Mapped]) -> str | None:
    if not file[0].task.source.has_footer:
        return None
    tally = Tally.of(mapped.result.tally for mapped in file)
    if not tally.counters[FOOTER]:
        return "its last line does not match `footer`; was it cut short?"
    for mapped in file:
        if (stated := mapped.result.cursor.footer_rows) not in (None, tally.rows):
            return f"its footer says {stated:,} rows, but it holds {tally.rows:,}"
    return None


def _beating(batches: Iterator[pa.RecordBatch], attempt: Attempt) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        attempt.beat(replace(attempt.progress))
        yield batch


def _write_rejects(spill: Spill, file: str, lines_before: int, folder: Location, attempt: Attempt) -> Written:
    batches = _beating(quarantine.placed(spill, file, lines_before), attempt)
    return write_all(batches, folder / attempt.file_stem(), quarantine.SCHEMA, OutputOptions())


def _write_part(spill: Spill, folder: Location, schema: pa.Schema, options: OutputOptions, attempt: Attempt) -> Written:
    return write_all(_beating(iter(spill), attempt), folder / attempt.file_stem(), schema, options)
