"""One schema for batches that differ."""

from collections.abc import Iterable

import pyarrow as pa

from dqmap.arrays import as_text
from dqmap.errors import RunError


def merge_schemas(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """Every column, in the order first seen, with a type that holds each of its types: text, if no other does."""
    types: dict[str, pa.DataType] = {}
    for schema in schemas:
        for name, type in zip(schema.names, schema.types, strict=True):
            types[name] = _merged(types.get(name, type), type)
    return pa.schema(types)


def stored_schema(schema: pa.Schema, format: str) -> pa.Schema:
    """The types that parts of `format` get. A column of nulls is text; so is JSON, except in JSON Lines."""
    as_strings = [pa.null()] if format == "jsonl" else [pa.null(), pa.json_()]
    return pa.schema(field.with_type(pa.string()) if field.type in as_strings else field for field in schema)


def conform(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """`batch` with the columns of `schema`, null where it lacks one. Text may stay dictionary-encoded."""
    given = dict(zip(batch.schema.names, batch.columns, strict=True))
    columns = []
    for name, type in zip(schema.names, schema.types, strict=True):
        column = given.pop(name, None)
        if column is None or pa.types.is_null(column.type):
            column = pa.nulls(batch.num_rows, type)
        elif column.type != type and column.type != pa.dictionary(pa.int32(), type):
            try:
                column = as_text(column) if type == pa.string() else column.cast(type)
            except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError):
                raise RunError(
                    f"the column '{name}' has a value of type {column.type} that its type in the output, {type}, "
                    "cannot hold exactly; give the column one type"
                ) from None
        columns.append(column)
    if given:
        raise RunError(f"a row has the column '{next(iter(given))}', which the output's schema lacks")
    return pa.RecordBatch.from_arrays(columns, schema.names) if columns else batch


def _merged(first: pa.DataType, second: pa.DataType) -> pa.DataType:
    """The result is the same in any order and grouping, so it does not depend on where batches end."""
    if first == second or pa.types.is_null(second):
        return first
    if pa.types.is_null(first):
        return second
    pair = [first, second]
    if any(map(pa.types.is_floating, pair)):
        if any(map(pa.types.is_decimal, pair)):
            return pa.string()
        if any(map(pa.types.is_integer, pair)):
            return pa.float64()
    if any(map(pa.types.is_decimal, pair)) or (pa.uint64() in pair and any(map(pa.types.is_signed_integer, pair))):
        pair = [pa.decimal128(20, 0) if pa.types.is_integer(type) else type for type in pair]
    try:
        merged = pa.unify_schemas([pa.schema({"": type}) for type in pair], promote_options="permissive").types[0]
    except (pa.ArrowTypeError, pa.ArrowInvalid):
        return pa.string()
    return pa.string() if "binary" in str(merged) and pa.string() in pair else merged
