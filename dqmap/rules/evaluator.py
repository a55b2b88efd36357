"""Runs bound rules over batches."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from dqmap.arrays import is_repetitive, without
from dqmap.counters import GOOD
from dqmap.formats.options import InputOptions
from dqmap.mapper import BatchMapper, Context, Spelling
from dqmap.rules.cells import Cells
from dqmap.rules.column import Column, Reading
from dqmap.rules.kinds import Notation
from dqmap.rules.text import matches_any


class Evaluator:
    """Lives for one task."""

    def __init__(self, columns: Sequence[Column], options: InputOptions) -> None:
        self.columns, self.options = columns, options
        self.repetitive: dict[str, bool] = {}

    def judge(self, batch: pa.RecordBatch, spelling: Spelling) -> dict[str, Reading]:
        notation = Notation.of(self.options, spelling)
        readings = {column.name: column.read(self._cells(batch, column.name), notation) for column in self.columns}
        for column in self.columns:
            column.check(readings[column.name])
        return readings

    def passes(self, batch: pa.RecordBatch, spelling: Spelling) -> bool:
        """Whether any row would be clean."""
        clean = np.ones(batch.num_rows, bool)
        for reading in self.judge(batch, spelling).values():
            for failure in reading.failures:
                clean[failure.rows] &= failure.kept
        return bool(clean.any())

    def _cells(self, batch: pa.RecordBatch, name: str) -> Cells:
        if (place := batch.schema.get_field_index(name)) < 0:
            return Cells(pa.nulls(1, pa.string()), np.zeros(batch.num_rows, np.int32))
        column = batch.column(place)
        if name not in self.repetitive:
            self.repetitive[name] = len(column) >= 2048 and is_repetitive(column)
        if not self.repetitive[name] and not pa.types.is_dictionary(column.type):
            return Cells(column)
        cells = Cells.encoded(column)
        self.repetitive[name] = 2 * len(cells.values) <= len(column)
        return cells


class RulesMapper(BatchMapper):
    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator

    def map_batch(self, batch: pa.RecordBatch, ctx: Context) -> None:
        readings = self.evaluator.judge(batch, ctx.spelling)
        for reading in readings.values():
            for change in reading.changes:
                ctx.repaired(change)
            for failure in reading.failures:
                ctx.fail(failure)
        surviving = ctx.surviving()
        ctx.count(GOOD, good := int(np.count_nonzero(surviving)))
        if not ctx.wants_rows:
            return
        cells = {name: reading.cells for name, reading in readings.items()}
        for name, extra in zip(batch.schema.names, batch.columns, strict=True):
            if name not in cells:
                is_text = extra.type == pa.string()
                cells[name] = Cells(
                    without(extra, matches_any(extra, self.evaluator.options.nulls)) if is_text else extra
                )
        ctx.write(
            pa.record_batch({name: c.kept(None if good == len(surviving) else surviving) for name, c in cells.items()})
        )
