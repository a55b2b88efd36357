"""A job's tasks, from its splits to finished parts."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np
import pyarrow as pa

from dqmap.counters import MAX_COUNTERS, Tally, too_many_counters
from dqmap.errors import RunError
from dqmap.formats.options import OutputOptions
from dqmap.formats.schemas import merge_schemas, stored_schema
from dqmap.formats.source import Source
from dqmap.runtime import quarantine
from dqmap.runtime.attempt import Attempt
from dqmap.runtime.driver import Driver
from dqmap.runtime.duplicates import Duplicates, find_repeats
from dqmap.runtime.job import Job, Settings
from dqmap.runtime.mapping import Mapped, MapPhase
from dqmap.runtime.outputs import Written, write_all
from dqmap.runtime.reducing import Reduced, ReduceTask
from dqmap.runtime.resume import Checkpoints
from dqmap.runtime.shuffle import Shuffled
from dqmap.runtime.spill import Spill
from dqmap.runtime.statistics import merged_value
from dqmap.runtime.task import MapTask, TaskResult
from dqmap.storage import Location


def map_tasks(runs: Sequence[tuple[Job, Sequence[Source]]], settings: Settings) -> list[MapTask]:
    size = settings.split_bytes(sum(source.file.size for _, sources in runs for source in sources))
    splits = [(job, source, split) for job, sources in runs for source in sources for split in source.splits(size)]
    return [MapTask(job, index, source, split) for index, (job, source, split) in enumerate(splits)]


class Execution:
    """Call `map`, then `reduce`, and then ask for what they made.

    Tasks of another job than `job` come first, and only lend it their keys: that is how `unique` covers earlier rows.
    """

    def __init__(
        self, job: Job, tasks: Sequence[MapTask], driver: Driver, settings: Settings, checkpoints: Checkpoints
    ) -> None:
        self.job, self.driver = job, driver
        self.phase = MapPhase(tasks, driver, settings, checkpoints)
        self.left_out: Collection[str] = ()
        self.reduced: list[Reduced] = []

    @property
    def mapped(self) -> list[Mapped]:
        """The splits that count, in input order."""
        return [m for m in self.phase.mapped if m.task.job is self.job and m.split.file not in self.left_out]

    def map(self) -> None:
        self.phase.run()

    def reduce(self, left_out: Collection[str] = ()) -> None:
        """Settles what depends on more than one split. The files in `left_out` take no further part."""
        self.left_out = left_out
        self._reject_duplicates()
        if self.job.reducer:
            pairs = [mapped.result.pairs for mapped in self.mapped if mapped.result.pairs]
            runs = [[run for one in pairs for run in one.runs(partition)] for partition in range(self.job.reducers)]
            self.reduced = self.driver.run_all("reduce", [ReduceTask(self.job, share) for share in runs])

    def tally(self) -> Tally:
        for mapped in self.mapped:
            if not mapped.result.tally.balances:
                raise RunError(f"{mapped.task.description} lost count: {dict(mapped.result.tally.records)}")
        tally = Tally.of(result.tally for result in self._results())
        if (
            self.job.runs_user_code
            and len(own := tally.counters.keys() - dict(tally.causes.keys())) > MAX_COUNTERS + 10
        ):
            raise too_many_counters(max(own))
        return tally

    def statistics(self) -> dict[str, Fraction | None]:
        observed = [result.observed for result in self.reduced or self._results()]
        return {statistic.name: merged_value(statistic, observed, self.driver) for statistic in self.job.statistics}

    def quarantine(self) -> list[Location]:
        """The rejects as Parquet files, now that each split knows its first line."""
        tasks = [
            partial(_write_rejects, spill, mapped.split.file, mapped.lines_before, self.job.scratch)
            for mapped in self.mapped
            if (spill := mapped.result.rejects) and spill.extents
        ]
        written = self.driver.run_all("quarantine", tasks)
        if sum(part.rows for part in written) != sum(m.result.tally.records["rejected"] for m in self.mapped):
            raise RunError("the quarantine does not hold one row for each reject")
        return [part.files[""] for part in written]

    def named_outputs(self) -> list[str]:
        return sorted({name for result in self._results() for name in result.outputs if name is not None})

    def parts(self, output: str | None, base: pa.Schema) -> dict[str, Written]:
        """An output's parts, at least one, by the start of their names. All have one schema, which starts as `base`."""
        writers = {f"part-m-{index:05}": mapped.result.outputs for index, mapped in enumerate(self.mapped)}
        writers |= {f"part-r-{index:05}": reduced.outputs for index, reduced in enumerate(self.reduced)}
        shares = {name: outputs[output] for name, outputs in writers.items() if output in outputs}
        if self.job.options_for(output).partition_by:  # a part with no rows has no folder to go in
            shares = {name: share for name, share in shares.items() if share.rows} or dict(list(shares.items())[:1])
        if shares and not any(share.spill for share in shares.values()):
            return shares
        scratch, schema = self.job.scratch, merge_schemas([base, *(share.schema for share in shares.values())])
        spills = {name: share.spill for name, share in shares.items() if share.spill}
        spills = spills or {"part-m-00000": Spill(scratch, ())}
        options = self.job.options_for(output)
        schema = stored_schema(schema, options.format)
        schema = schema or pa.schema({"value": pa.string()})  # nothing was written, and a file needs a column
        tasks = [partial(_write_part, spill, scratch, schema, options) for spill in spills.values()]
        return dict(zip(spills, self.driver.run_all("part", tasks), strict=True))

    def _results(self) -> list[TaskResult | Reduced]:
        return [*(mapped.result for mapped in self.mapped), *self.reduced]

    def _reject_duplicates(self) -> None:
        holders = [mapped for mapped in self.phase.mapped if mapped.split.file not in self.left_out]
        keys: dict[str, list[Shuffled]] = {}
        for mapped in holders:
            for rule, shuffled in mapped.result.keys.items():
                keys.setdefault(rule, []).append(shuffled)
        lenient = {rule for mapped in holders for rule in mapped.result.lenient_keys}
        if not (repeats := find_repeats(keys, lenient, self.driver, self.job.scratch)):
            return
        lines_before = np.zeros(len(self.phase.tasks), np.int64)
        lines_before[[mapped.task.index for mapped in holders]] = [mapped.lines_before for mapped in holders]
        files = pa.array([task.split.file for task in self.phase.tasks.values()])
        duplicates = Duplicates(repeats, files, lines_before)
        affected = duplicates.tasks
        self.phase.run(
            [
                replace(mapped.task, begin=mapped.result.cursor.began, duplicates=duplicates.of_task(mapped.task.index))
                for mapped in self.mapped
                if mapped.task.index in affected
            ]
        )


def _beating(batches: Iterator[pa.RecordBatch], attempt: Attempt) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        attempt.beat()
        yield batch


def _write_rejects(spill: Spill, file: str, lines_before: int, folder: Location, attempt: Attempt) -> Written:
    batches = _beating(quarantine.placed(spill, file, lines_before), attempt)
    return write_all(batches, folder / attempt.file_stem(), quarantine.SCHEMA, OutputOptions())


def _write_part(spill: Spill, folder: Location, schema: pa.Schema, options: OutputOptions, attempt: Attempt) -> Written:
    return write_all(_beating(iter(spill), attempt), folder / attempt.file_stem(), schema, options)
