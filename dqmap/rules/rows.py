"""The declared columns of one batch, on their way through the rules."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from dqmap.arrays import Flags, Ints, without
from dqmap.counters import Clocked
from dqmap.formats.options import InputOptions
from dqmap.mapper import Failure
from dqmap.rules.cells import Cells
from dqmap.rules.column import Column, Reading
from dqmap.rules.column_spec import ColumnSpec
from dqmap.rules.typed import spelled


@dataclass
class Rows:
    size: int
    readings: dict[str, Reading]
    failures: list[Failure] = field(default_factory=list)  # of lookups and SQL checks
    counts: dict[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.as_given = dict(self.readings)  # before `compute` replaces any

    def clocks(self, surviving: Flags, known: Collection[Clocked]) -> Iterator[Clocked]:
        """Those not yet `known` that a surviving row holds."""
        for name, reading in self.as_given.items():
            for zoned, values in reading.clocks:
                if (name, zoned) not in known and surviving[reading.as_read.rows(values)].any():
                    yield name, zoned

    @property
    def cells(self) -> dict[str, Cells]:
        return {name: reading.cells for name, reading in self.readings.items()}

    def all_failures(self) -> Iterator[Failure]:
        """In the order that names a reject's reason."""
        for reading in self.readings.values():
            yield from reading.failures
        yield from self.failures

    def rejected(self) -> Flags:
        return self.marked(failure.rows for failure in self.all_failures() if not failure.kept)

    def unreadable(self, names: Iterable[str]) -> Flags:
        """The rows where one of these columns has no value that could be judged."""
        return self.marked(self.readings[name].cells.rows(self.readings[name].mistyped) for name in names)

    def hopeless(self, names: Iterable[str]) -> Flags:
        """The same, less the rows that stay: what is worked out for those must meet its own rules."""
        unreadable = self.unreadable(names)
        return unreadable & self.rejected() if unreadable.any() else unreadable

    def marked(self, groups: Iterable[Ints]) -> Flags:
        mask = np.zeros(self.size, bool)
        for rows in groups:
            mask[rows] = True
        return mask

    def fail(self, reason: str, rule: str, rows: Ints, message: str, column: str | None, kept: bool) -> None:
        if len(rows):
            values = spelled(self.readings[column].as_read.at(rows)) if column else None
            self.failures.append(Failure(reason, rows, message, rule, column, values, kept))

    def clear(self, name: str, rows: Ints) -> None:
        reading = self.readings[name]
        cells, as_read = Cells(without(reading.cells.array(), self.marked([rows]))), Cells(reading.as_read.array())
        self.readings[name] = replace(reading, cells=cells, as_read=as_read, mistyped=self.unreadable([name]))


def cells_of(batch: pa.RecordBatch, name: str) -> Cells:
    if (place := batch.schema.get_field_index(name)) < 0:
        return Cells(pa.nulls(1, pa.string()), np.zeros(batch.num_rows, np.int32))
    column = batch.column(place)
    return Cells.encoded(column) if pa.types.is_dictionary(column.type) else Cells(column)


def combined(columns: Sequence[Cells]) -> tuple[list[pa.Array], Ints | None]:
    """Arrays of one length, and each row's place in them. Repetitive columns give every combination of their values."""
    first, sizes = columns[0], [len(cells.values) for cells in columns]
    if len(columns) == 1:
        return [first.values], first.codes
    codes = [cells.codes for cells in columns if cells.codes is not None]
    if len(codes) < len(columns) or 8 * math.prod(sizes) > len(codes[0]):
        return [cells.array() for cells in columns], None
    places = codes[0]
    for size, own in zip(sizes[1:], codes[1:], strict=True):
        places = places * size + own
    every = np.arange(math.prod(sizes))
    picks = [every // math.prod(sizes[place + 1 :]) % size for place, size in enumerate(sizes)]
    return [cells.values.take(pick) for cells, pick in zip(columns, picks, strict=True)], places


def voided(cells: Cells, rows: Flags) -> tuple[Cells, Flags]:
    """`cells` with null in `rows`, and which of its values stand for those rows alone."""
    if cells.codes is None:
        return Cells(without(cells.values, rows)), rows.copy()
    if not rows.any():
        return cells, np.zeros(len(cells.values), bool)
    last, codes = len(cells.values), cells.codes.copy()
    codes[rows] = last
    return Cells(pa.concat_arrays([cells.values, pa.nulls(1, cells.values.type)]), codes), np.arange(last + 1) == last


def type_keys(type: pa.DataType) -> dict[str, Any] | None:
    """The column keys that hold values of this type, if any do."""
    if pa.types.is_decimal(type):
        return {"type": "decimal", "precision": type.precision, "scale": type.scale}
    if pa.types.is_timestamp(type):
        return {"type": "timestamp", "scale": 9 if type.unit == "ns" else 6, "timezone": type.tz}
    tests = {
        "string": pa.types.is_string,
        "int": pa.types.is_integer,
        "float": pa.types.is_floating,
        "bool": pa.types.is_boolean,
        "date": pa.types.is_date,
    }
    return next(({"type": name} for name, test in tests.items() if test(type)), None)


def plain_column(column: Column, **keys: Any) -> Column:
    """A column of the same type, with no repairs, formats or checks but for `keys`."""
    spec = ColumnSpec.model_validate({**(type_keys(column.type.arrow) or {}), **keys})
    return Column(column.name, spec, InputOptions())
