"""A user's BatchMapper as one more stage of the rules."""

import ast
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dqmap.arrays import Flags, Ints, flags
from dqmap.config import Invalid
from dqmap.counters import GOOD, SKIPPED, counter_name
from dqmap.errors import UsageError
from dqmap.mapper import BatchMapper, Change, Context, Failure
from dqmap.rules.cells import Cells
from dqmap.rules.model import StageSpec
from dqmap.rules.typed import spelled
from dqmap.usercode import UserClass

Batch = dict[str, Cells]


class Stage:
    def __init__(self, spec: StageSpec, folder: Path) -> None:
        try:
            self.mapper = UserClass.load(spec.mapper, base=BatchMapper, folder=folder)
        except UsageError as error:
            raise Invalid(str(error)) from None
        self.counters = [*spec.counters, *_spelled_out(self.mapper)]


def _spelled_out(mapper: UserClass) -> Iterator[str]:
    """What could name a counter: the file's quoted words and Enum members. A gate on anything else is a typo."""
    for node in ast.walk(ast.parse(mapper.source)):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value.isidentifier():
            yield node.value
    for scope in (vars(sys.modules[mapper.type.__module__]), vars(mapper.type)):
        for item in scope.values():
            if isinstance(item, type) and issubclass(item, Enum):
                yield from item.__members__


class StageContext:
    """What the stage gets as its Context: the task's own, but with the rows that passed the rules as its batches."""

    def __init__(
        self,
        ctx: Context,
        before: Callable[[pa.RecordBatch, Context], Batch],
        after: Callable[[Batch, Context], None],
        *,
        hides_messages: bool,
    ) -> None:
        self._ctx, self._hides_messages = ctx, hides_messages
        self._batch: pa.RecordBatch | None = None
        self._batches = self._staged(before, after)

    def __getattr__(self, name: str) -> Any:
        if name in ("records", "keep_first"):
            raise UsageError(f"a stage of the rules cannot call ctx.{name}")
        return getattr(self._ctx, name)

    def batches(self) -> Iterator[pa.RecordBatch]:
        return self._batches

    def surviving(self) -> Flags:
        return self._ctx.surviving()[self._rows]

    def count(self, name: str | Enum, amount: int = 1) -> None:
        self._ctx.count(_own_name(name), amount)

    def reject(self, reason: str | Enum, rows: Any = None, *, message: str = "", column: str | None = None) -> None:
        if self._batch is None or rows is None:
            raise UsageError(
                "in a stage, ctx.reject takes a reason and rows of the batch in hand: a mask, or positions"
            )
        rows = rows.combine_chunks() if isinstance(rows, pa.ChunkedArray) else rows
        given = flags(rows) if isinstance(rows, pa.BooleanArray) else np.asarray(rows)
        chosen = np.unique(np.arange(len(self._rows))[given if given.size else []])
        values = spelled(self._batch[column].take(chosen)) if column else None
        self.fail(Failure(_own_name(reason), chosen, message, column=column, values=values))

    def fail(self, failure: Failure) -> None:
        # A message of the user's may quote a value.
        if self._hides_messages or not len(failure.message):
            failure = replace(failure, message=f"was rejected as {failure.reason}")
        self._ctx.fail(replace(failure, rows=self._rows[failure.rows]))

    def repaired(self, change: Change) -> None:
        rows = self._rows
        positions = rows.tolist()
        self._ctx.repaired(replace(change, rows=rows[change.rows], show=lambda row: change.show(positions.index(row))))

    def write(self, value: Any, *, output: str | None = None, key: Any = None) -> None:
        if self._batch is None or output or key is not None or not isinstance(value, pa.RecordBatch | pa.Table):
            raise UsageError("a stage can write only the batch in hand; for other rows or outputs, use `dqmap map`")
        self._written.append(pa.table(value))

    def _staged(
        self, before: Callable[[pa.RecordBatch, Context], Batch], after: Callable[[Batch, Context], None]
    ) -> Iterator[pa.RecordBatch]:
        for batch in self._ctx.batches():
            cells, surviving = before(batch, self._ctx), self._ctx.surviving()
            self._rows: Ints = np.flatnonzero(surviving)
            self._written: list[pa.Table] = []
            if len(self._rows):
                self._batch = given = pa.record_batch({name: one.at(self._rows) for name, one in cells.items()})
                yield given
                self._batch = None
                cells |= self._changed(given, len(surviving)) if self._written else {}
            after(cells, self._ctx)

    def _changed(self, given: pa.RecordBatch, size: int) -> Batch:
        """The columns that the stage wrote, each with its values back in their rows."""
        written, left = pa.concat_tables(self._written), self._rows[self.surviving()]
        if len(written) not in (len(self._rows), len(left)):
            raise UsageError(
                f"the stage wrote {len(written):,} rows of {len(self._rows):,}, and rejected "
                f"{len(self._rows) - len(left):,}; write every row that ctx.reject did not name, in order"
            )
        places = np.full(size, -1)
        places[left if len(written) == len(left) else self._rows] = np.arange(len(written))
        changed = {}
        for name, values in zip(written.schema.names, written.columns, strict=True):
            if name not in given.schema.names:
                raise UsageError(f"the stage wrote a new column; declare `{name}: {{optional: true}}` under `columns`")
            if (exact := _exactly(values.combine_chunks(), given[name].type)) is None:
                raise UsageError(
                    f"the stage wrote values to '{name}' that are not exactly of its type, {given[name].type}"
                )
            changed[name] = Cells(exact.take(pa.array(places, mask=places < 0)))
        return changed


def _exactly(values: pa.Array, type: pa.DataType) -> pa.Array | None:
    if values.type == type:
        return values
    with suppress(pa.ArrowException):
        if (cast := values.cast(type)).cast(values.type).equals(values) or pa.types.is_dictionary(values.type):
            return cast
    return None


def _own_name(name: str | Enum) -> str:
    if (text := counter_name(name)) in (GOOD, *SKIPPED):
        raise UsageError(f"the rules count {text} themselves; give the stage's counter another name")
    return text
