"""`unique`: the keys, and a Mapper that finds them in rows published earlier."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dqmap.arrays import without
from dqmap.config import Invalid
from dqmap.errors import UnreadableFile, UsageError, suggest
from dqmap.mapper import BatchMapper, Context
from dqmap.rules.cells import Cells
from dqmap.rules.column import Column
from dqmap.rules.kinds import POINT
from dqmap.rules.rows import cells_of, plain_column


@dataclass(frozen=True)
class Key:
    columns: tuple[str, ...]
    on_fail: str = "reject"

    @property
    def id(self) -> str:
        return f"{'+'.join(self.columns)}.unique"


def bind_keys(together: Sequence[tuple[str, ...]], columns: Mapping[str, Column]) -> list[Key]:
    keys = {}
    for name, column in columns.items():
        if column.spec.unique:
            on_fail = column.spec.on_fail
            keys[frozenset([name])] = Key((name,), "reject" if on_fail == "clear" and column.spec.required else on_fail)
    for place, names in enumerate(together):
        for name in names:
            if name not in columns:
                raise Invalid(f"unknown column '{name}'; {suggest(name, columns)}", "unique", place)
        keys.setdefault(frozenset(names), Key(tuple(dict.fromkeys(names))))
    return list(keys.values())


def keep_first(keys: Sequence[Key], cells: Mapping[str, Cells], ctx: Context) -> dict[str, Cells]:
    """Returns the columns whose repeats were cleared."""
    values = {key.id: {name: cells[name].array() for name in key.columns} for key in keys}
    repeats = ctx.keep_first(values, [key.id for key in keys if key.on_fail in ("warn", "clear")])
    cleared = {}
    for key in keys:
        if key.on_fail == "clear" and len(repeats[key.id]):
            [(name, column)] = values[key.id].items()
            cleared[name] = Cells(without(column, np.isin(np.arange(len(column)), repeats[key.id])))
    return cleared


class KeyMapper(BatchMapper):
    """Reads published rows, which are typed or in the standard spelling, and only claims their keys."""

    def __init__(self, keys: Sequence[Key], columns: Sequence[Column]) -> None:
        self.keys, self.columns = keys, columns

    def map_batch(self, batch: pa.RecordBatch, ctx: Context) -> None:
        cells = {}
        for column in self.columns:
            reading = column.read(cells_of(batch, column.name), POINT)
            if reading.failures:
                raise UnreadableFile(f"its column '{column.name}' does not hold values of the type {column.type.key}")
            cells[column.name] = reading.cells
        keep_first(self.keys, cells, ctx)


def published_columns(keys: Sequence[Key], columns: Mapping[str, Column]) -> list[Column]:
    """Readers for the key columns of published rows."""
    readers = []
    for name in dict.fromkeys(name for key in keys for name in key.columns):
        column = columns[name]
        if column.mask or column.spec.drop:
            raise UsageError(
                f"`unique` cannot be judged against the rows already published, since '{name}' is "
                f"{'masked' if column.mask else 'dropped'} there; publish it, or clean all the files in one run"
            )
        readers.append(plain_column(column, nulls=[""] if "" in column.nulls or not column.is_text else []))
    return readers
