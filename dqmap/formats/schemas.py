"""One schema for batches that differ."""

from collections.abc import Iterable

import pyarrow as pa

from dqmap.errors import RunError


def merge_schemas(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """Every column, in the order first seen, with a type that holds each of its types."""
    try:
        return pa.unify_schemas(list(schemas), promote_options="permissive")
    except (pa.ArrowTypeError, pa.ArrowInvalid) as error:
        raise RunError(f"the rows written do not fit one schema: {error}") from None


def conform(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """`batch` with the columns of `schema`, null where it lacks one. Text may stay dictionary-encoded."""
    given = dict(zip(batch.schema.names, batch.columns, strict=True))
    columns = []
    for name, type in zip(schema.names, schema.types, strict=True):
        column = given.pop(name, None)
        if column is None:
            column = pa.nulls(batch.num_rows, type)
        elif column.type != type and column.type != pa.dictionary(pa.int32(), type):
            column = column.cast(type)
        columns.append(column)
    if given:
        raise RunError(f"a row has the column '{next(iter(given))}', which the output's schema lacks")
    return pa.RecordBatch.from_arrays(columns, schema.names)
