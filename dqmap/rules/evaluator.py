"""Runs bound rules over batches."""

from functools import cached_property
from typing import TYPE_CHECKING, cast

import numpy as np
import pyarrow as pa

from dqmap.arrays import is_repetitive, without
from dqmap.counters import GOOD
from dqmap.errors import UnreadableFile, UsageError
from dqmap.formats.columns import fold
from dqmap.mapper import BatchMapper, Context, Spelling
from dqmap.rules.cells import Cells
from dqmap.rules.kinds import Notation
from dqmap.rules.program import Program
from dqmap.rules.rows import Rows, cells_of
from dqmap.rules.stage import Batch, StageContext
from dqmap.rules.text import matches_any
from dqmap.rules.unique import keep_first

if TYPE_CHECKING:
    from dqmap.rules.sql.engine import Engine


class Evaluator:
    """Judges each row on its own. Lives for one task."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.repetitive: dict[str, bool] = {}

    def judge(self, batch: pa.RecordBatch, spelling: Spelling) -> Rows:
        program = self.program
        notation = Notation.of(program.options, spelling)
        rows = Rows(len(batch), {c.name: c.read(self._cells(batch, c.name), notation) for c in program.inputs})
        for lookup in program.lookups:
            lookup.apply(rows)
        readings = rows.readings | {one.column.name: one.reading(rows, self.engine) for one in program.computations}
        rows.readings = {name: readings[name] for name in program.columns}
        for name, column in program.columns.items():
            column.check(rows.readings[name])
        for check in program.checks:
            check.apply(rows, self.engine)
        return rows

    @cached_property
    def engine(self) -> "Engine":
        from dqmap.rules.sql.engine import Engine

        assert self.program.clock
        return Engine(self.program.clock)

    def _cells(self, batch: pa.RecordBatch, name: str) -> Cells:
        cells = cells_of(batch, name)
        if cells.codes is not None or cells.values.type != pa.string():
            return cells
        if name not in self.repetitive:
            self.repetitive[name] = len(batch) >= 2048 and is_repetitive(cells.values)
        if self.repetitive[name]:
            cells = Cells.encoded(cells.values)
            self.repetitive[name] = 2 * len(cells.values) <= len(batch)
        return cells


class RulesMapper(BatchMapper):
    def __init__(self, program: Program, *, checks_layout: bool = True) -> None:
        self.program, self.evaluator, self.checks_layout = program, Evaluator(program), checks_layout
        self.made = {fold(name): name for name in program.columns if name not in program.spec.columns}

    def run(self, ctx: Context) -> None:
        ctx.clocks.update(*(lookup.clocks for lookup in self.program.lookups))
        if not (stage := self.program.stage):
            super().run(ctx)
            return
        staged = StageContext(ctx, self._judge, self._publish, hides_messages=bool(self.program.sensitive))
        stage.mapper().run(cast(Context, staged))
        if next(staged.batches(), None) is not None:
            raise UsageError("the stage's `run` returned before the last batch, so some rows were not judged")

    def map_batch(self, batch: pa.RecordBatch, ctx: Context) -> None:
        self._publish(self._judge(batch, ctx), ctx)

    def _judge(self, batch: pa.RecordBatch, ctx: Context) -> Batch:
        self._check_columns(batch.schema.names)
        rows = self.rows = self.evaluator.judge(batch, ctx.spelling)
        for reading in rows.readings.values():
            for change in reading.changes:
                ctx.repaired(change)
        for failure in rows.all_failures():
            ctx.fail(failure)
        for counter, amount in rows.counts.items():
            ctx.count(counter, amount)
        return rows.cells | self._undeclared(batch) if ctx.wants_rows or self.program.stage else rows.cells

    def _check_columns(self, names: list[str]) -> None:
        if self.checks_layout and (fault := self.program.spec.layout.fault(names)):
            raise UnreadableFile(fault)
        for name in names if self.made else ():
            if fold(name) in self.made:
                raise UnreadableFile(
                    f"it has a column '{name}', and the rules add one named '{self.made[fold(name)]}'; "
                    "give theirs another name, or set `input: {extra_columns: drop}`"
                )

    def _undeclared(self, batch: pa.RecordBatch) -> Batch:
        nulls = self.program.options.nulls
        return {
            name: Cells(without(extra, matches_any(extra, nulls)) if extra.type == pa.string() else extra)
            for name, extra in zip(batch.schema.names, batch.columns, strict=True)
            if name not in self.program.columns
        }

    def _publish(self, cells: Batch, ctx: Context) -> None:
        if self.program.keys:
            cells |= keep_first(self.program.keys, cells, ctx)
        surviving = ctx.surviving()
        ctx.count(GOOD, good := int(np.count_nonzero(surviving)))
        ctx.clocks.update(self.rows.clocks(surviving, ctx.clocks))
        del self.rows  # or two batches would be held at once
        if not ctx.wants_rows:
            return
        for name, column in self.program.columns.items():
            if column.spec.drop:
                del cells[name]
            else:
                cells[name] = column.masked(cells[name])
        wanted = None if good == len(surviving) else surviving
        ctx.write(pa.record_batch({name: one.kept(wanted) for name, one in cells.items()}))
