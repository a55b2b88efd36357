"""In-memory tables as inputs."""

import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dqmap.arrays import as_text
from dqmap.formats.columns import Request
from dqmap.formats.files import InputFile
from dqmap.formats.frames import is_mixed
from dqmap.formats.source import Block, Cursor, Source
from dqmap.formats.tables import TableReader, plain_type
from dqmap.mapper import Split
from dqmap.storage import Location

BATCH_ROWS = 512 << 10
BATCH_BYTES = 8 << 20


class Shared:
    """A table that reaches worker processes as one mapped file, not as a copy for each task."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table

    def __reduce__(self) -> tuple[Any, ...]:
        return _mapped, (self._path,)

    @cached_property
    def _path(self) -> str:
        with tempfile.NamedTemporaryFile(prefix="dqmap-", delete=False) as file:
            weakref.finalize(self, Path(file.name).unlink, missing_ok=True)
            with pa.ipc.new_stream(file, self.table.schema) as stream:
                stream.write_table(self.table)
        return file.name


def _mapped(path: str) -> Shared:
    return Shared(pa.ipc.open_stream(pa.memory_map(path)).read_all())


@dataclass(frozen=True, kw_only=True)
class TableFile(InputFile):
    shared: Shared

    @classmethod
    def holding(cls, table: pa.Table, name: str) -> "TableFile":
        return cls(Location(name, ""), table.nbytes, None, shared=Shared(table))

    @property
    def codec(self) -> None:
        return None

    def has_changed(self) -> bool:
        return False


class TableSource(Source):
    """A split's start and length count rows."""

    file: TableFile

    def __init__(self, file: TableFile, request: Request) -> None:
        stored = file.shared.table.schema
        self.file = file
        self.mixed = [place for place, type in enumerate(stored.types) if is_mixed(type)]
        for place in self.mixed:
            stored = stored.set(place, stored.field(place).with_type(pa.string()))
        self.reader = TableReader(stored, request)
        self.schema = self.reader.schema

    def splits(self, size: int) -> list[Split]:
        rows, step = self.file.shared.table.num_rows, self._rows_in(size)
        return [Split(self.file.name, start, min(step, rows - start)) for start in range(0, rows or 1, step)]

    def read(self, split: Split, cursor: Cursor) -> Iterator[Block]:
        step = min(self._rows_in(BATCH_BYTES), BATCH_ROWS)
        for start in range(split.start, split.end, step):
            for batch in (
                self.file.shared.table.slice(start, min(step, split.end - start)).combine_chunks().to_batches()
            ):
                yield self._block(batch, cursor.lines)
                cursor.lines += batch.num_rows
        cursor.ended = split.end

    def _rows_in(self, size: int) -> int:
        return max(-(-size * int(self.file.shared.table.num_rows) // max(self.file.size, 1)), 1)

    def _block(self, stored: pa.RecordBatch, rows_before: int) -> Block:
        """Mixed columns are shown as text, and pass through as text; rules judge each value by its own kind."""
        columns = list(map(_with_plain_text, stored.columns))
        for place in self.mixed:
            kinds = map(stored.column(place).field, range(stored.column(place).type.num_fields))
            columns[place] = pc.coalesce(*map(as_text, kinds))
        shown = pa.RecordBatch.from_arrays(columns, stored.schema.names) if columns else stored
        block = self.reader.block(shown, rows_before)
        batch = block.batch
        for index, (name, place) in enumerate(self.reader.places.items()):
            if place in self.mixed and name in self.reader.declared:
                batch = batch.set_column(index, name, stored.column(place).take(block.numbers))
        return replace(block, batch=batch)


def _with_plain_text(column: pa.Array) -> pa.Array:
    """Categories stay codes, so that rules see each of them once."""
    if pa.types.is_dictionary(column.type) and plain_type(column.type) == pa.string():
        names = _with_plain_text(column.dictionary)
        return pa.DictionaryArray.from_arrays(column.indices.cast(pa.int32()), names, safe=False)
    is_other_layout = column.type in (pa.large_string(), pa.string_view())
    return column.cast(pa.string()) if is_other_layout else column
