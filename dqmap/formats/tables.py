"""Typed Arrow batches as blocks of records: the part of reading that Parquet and in-memory tables share."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqmap.arrays import Flags, Ints, arrow_flags, as_text, flags, without
from dqmap.counters import BAD_ENCODING
from dqmap.formats.columns import Request
from dqmap.formats.jsonl_writer import as_json
from dqmap.formats.source import Block, Places
from dqmap.formats.text import VALID_UTF8
from dqmap.mapper import Failure

_TEXT_CODES = pa.dictionary(pa.int32(), pa.string())


class TableReader:
    """Binds a table's columns to `request`, or raises `UnreadableFile`. Then `block` takes each of its batches."""

    def __init__(self, stored: pa.Schema, request: Request) -> None:
        bound = request.bind(stored.names)
        self.declared = frozenset(column.name for column in request.declared)
        self.places = {name: place for place, name in enumerate(bound) if name}
        types = stored.types
        self.schema = pa.schema({name: self._type(name, types[place]) for name, place in self.places.items()})

    def block(self, stored: pa.RecordBatch, rows_before: int) -> Block:
        """`rows_before` counts the rows of the split's earlier batches."""
        is_bad, columns = np.zeros(stored.num_rows, bool), []
        for (name, place), type in zip(self.places.items(), self.schema.types, strict=True):
            column = stored.column(place)
            if column.type != _TEXT_CODES or name not in self.declared:  # rules work on each distinct value once
                column = _as_type(column, type)
            if (spoiled := _not_utf8(column)) is not None:
                is_bad |= spoiled
                column = _as_type(column, type)
            columns.append(column)
        batch = pa.RecordBatch.from_arrays(columns, list(self.places)) if columns else stored.select([])
        numbers, broken = np.arange(stored.num_rows), []
        if is_bad.any():
            broken = [Failure(BAD_ENCODING, numbers[is_bad], "holds bytes that are not UTF-8 text")]
            batch, numbers = batch.filter(arrow_flags(~is_bad)), numbers[~is_bad]
        return Block(stored.num_rows, batch, numbers, _RowPlaces(stored, rows_before), broken)

    def _type(self, name: str, stored: pa.DataType) -> pa.DataType:
        plain = plain_type(stored)
        # Hive and Impala store text as bytes.
        is_text = plain in (pa.binary(), pa.json_(), pa.uuid())
        return pa.string() if is_text and name in self.declared else plain


def plain_type(type: pa.DataType) -> pa.DataType:
    """`type` without the choices of layout that its writer made, so that equal data has equal types."""
    types = pa.types
    if types.is_dictionary(type) or types.is_run_end_encoded(type):
        return plain_type(type.value_type)
    if types.is_large_string(type) or types.is_string_view(type):
        return pa.string()
    if types.is_large_binary(type) or types.is_binary_view(type):
        return pa.binary()
    if types.is_float16(type):
        return pa.float32()
    if types.is_decimal(type) and type.precision <= 38:
        return pa.decimal128(type.precision, type.scale)
    if types.is_map(type):
        return pa.map_(plain_type(type.key_type), plain_type(type.item_type))
    if types.is_list(type) or types.is_large_list(type):
        return pa.list_(plain_type(type.value_type))
    if types.is_struct(type):
        return pa.struct([(field.name, plain_type(field.type)) for field in type])
    if isinstance(type, pa.BaseExtensionType) and type not in (pa.json_(), pa.uuid()):
        return plain_type(type.storage_type)
    return type


def _as_type(column: pa.Array, type: pa.DataType) -> pa.Array:
    if column.type == type:
        return column
    if pa.types.is_dictionary(column.type):
        return _as_type(column.dictionary, type).take(column.indices)
    if pa.types.is_run_end_encoded(column.type):
        return _as_type(pc.run_end_decode(column), type)
    if column.type == pa.uuid():
        return as_text(column)
    if isinstance(column, pa.ExtensionArray):
        return _as_type(column.storage, type)
    if type == pa.string():
        return column.cast(pa.binary()).view(type)  # a cast would refuse the whole column for one bad byte
    return column.cast(type)


def _not_utf8(column: pa.Array) -> Flags | None:
    if column.type not in (pa.string(), _TEXT_CODES):
        return None
    try:
        (column if column.type == pa.string() else column.dictionary).validate(full=True)
    except pa.ArrowInvalid:
        return flags(pc.invert(pc.match_substring_regex(_as_type(column, pa.string()).view(pa.binary()), VALID_UTF8)))
    return None


@dataclass(frozen=True)
class _RowPlaces(Places):
    stored: pa.RecordBatch
    rows_before: int

    def lines(self, numbers: Ints) -> Ints:
        return numbers + (self.rows_before + 1)

    def raw(self, numbers: Ints) -> tuple[pa.Array, pa.Array | None]:
        columns, exact = [], pa.nulls(len(numbers), pa.binary())
        for stored in self.stored.columns:
            is_bytes = (type := plain_type(stored.type)) == pa.binary()
            column = _as_type(stored, pa.string() if is_bytes or type == pa.uuid() else type).take(numbers)
            if (is_bad := _not_utf8(column)) is not None:
                data = column.view(pa.binary())
                exact = pc.coalesce(exact, without(data, ~is_bad))
                column = pa.array(
                    [None if b is None else b.decode(errors="replace") for b in data.to_pylist()], pa.string()
                )
            columns.append(column)
        return as_json(pa.StructArray.from_arrays(columns, self.stored.schema.names)), exact
