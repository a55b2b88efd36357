"""Other libraries' tables as Arrow tables, with no value changed on the way."""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from dqmap.errors import UsageError

_MIXED = "kind "  # starts the name of each kind in a mixed column
_EXACT = (str, bytes, bool, int, float, Decimal, date, datetime, time, timedelta, np.generic)
_REFUSALS = (pa.ArrowException, OverflowError, ValueError, TypeError)


def arrow_table(frame: Any) -> pa.Table:
    library, kind = type(frame).__module__.partition(".")[0], type(frame).__name__
    if hasattr(frame, "iloc") and frame.ndim == 2:
        names, columns = list(zip(*_pandas_columns(frame), strict=True)) or ((), ())
        return pa.Table.from_arrays(list(columns), list(names))
    if library == "polars" and (objects := [name for name, type in _polars_types(frame) if type.is_object()]):
        raise UsageError(f"the column '{objects[0]}' holds Python objects, which Polars cannot hand over; cast it")
    try:
        if hasattr(frame, "__arrow_c_stream__") or hasattr(frame, "__arrow_c_array__"):
            return _without_intervals(pa.table(frame))
    except _REFUSALS as error:
        raise UsageError(f"this {kind} cannot be read as an Arrow table: {error}") from None
    hint = (
        "call its collect() first" if kind == "LazyFrame" else "expected a path, or a pyarrow, pandas or Polars table"
    )
    raise UsageError(f"an input is of type {kind}; {hint}")


def is_mixed(type: pa.DataType) -> bool:
    """Such a column is a sparse union, each kind of which is null in the places of the others."""
    return isinstance(type, pa.SparseUnionType) and type.field(0).name.startswith(_MIXED)


def _without_intervals(table: pa.Table) -> pa.Table:
    """They become ISO 8601 text, since Arrow can neither spell them nor store them in Parquet."""
    for place, field in enumerate(table.schema):
        if pa.types.is_interval(field.type):
            spans = table.column(place).to_pylist()
            texts = [span and f"P{span.months}M{span.days}DT{Decimal(span.nanoseconds) / 10**9:f}S" for span in spans]
            table = table.set_column(place, field.name, pa.array(texts, pa.string()))
    return table


def _polars_types(frame: Any) -> list[tuple[str, Any]]:
    return list(frame.schema.items()) if type(frame).__name__ == "DataFrame" else []


def _pandas_columns(frame: Any) -> Iterator[tuple[str, pa.Array]]:
    """The columns, then each level of the index that is more than row numbers or a copy of a column."""
    names = ["_".join(filter(None, map(str, key))) if isinstance(key, tuple) else str(key) for key in frame.columns]
    for place, name in enumerate(names):
        yield name, _column(frame.iloc[:, place])
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        if name is None and values.dtype.kind in "iu":
            continue
        label = str(name if name is not None else "index" if frame.index.nlevels == 1 else f"level_{level}")
        if label not in names and len(values):
            yield label, _column(values.to_series())


def _column(series: Any) -> pa.Array | pa.ChunkedArray:
    if series.dtype != object:
        try:
            # A copy, or Arrow would share memory that the caller may change before asking for `result.clean`.
            values = pa.array(series.copy(), from_pandas=True)
            if "extension<pandas" not in str(values.type):  # periods and intervals, which it stores as bare numbers
                return values
        except _REFUSALS:
            pass
    return _objects(series.astype(object).to_numpy(), series.isna().to_numpy(bool))


def _objects(values: np.ndarray, missing: np.ndarray) -> pa.Array:
    """Left to itself, Arrow would read True among floats as 1.0, and drop the time from a datetime among dates."""
    present = values[~missing]
    kinds: list[Any] = list(set(map(type, present)))
    if len(kinds) < 2 and not any(issubclass(kind, datetime) for kind in kinds):
        return _of_one_kind(values, missing)
    codes, numbers = np.zeros(len(values), np.int8), dict[Any, int]()
    keys = ((type(value), getattr(value, "tzinfo", None) is None) for value in present)
    codes[~missing] = [numbers.setdefault(key, min(len(numbers), 127)) for key in keys]
    arrays = [_of_one_kind(values, missing | (codes != code)) for code in range(int(codes.max()) + 1)]
    if len(arrays) == 1:
        return arrays[0]
    arrays = [kind.view(pa.string()) if kind.type == pa.binary() else kind for kind in arrays]
    return pa.UnionArray.from_sparse(pa.array(codes), arrays, [f"{_MIXED}{code}" for code in range(len(arrays))])


def _of_one_kind(values: np.ndarray, missing: np.ndarray) -> pa.Array:
    if missing.all() or (isinstance(values[missing.argmin()], _EXACT) and not _has_nanoseconds(values[~missing])):
        try:
            return pa.array(np.where(missing, None, values))  # type: ignore[call-overload]
        except _REFUSALS:
            pass
    texts = [None if gone else _spelled(value) for value, gone in zip(values, missing, strict=True)]
    # Half of a surrogate pair stays as bytes that are not UTF-8, so that its row is rejected for that.
    return pa.array([text and text.encode(errors="surrogatepass") for text in texts], pa.binary()).view(pa.string())


def _has_nanoseconds(values: np.ndarray) -> bool:
    """As pandas's own times can, which Arrow would drop."""
    return hasattr(values[0], "nanosecond") and any(value.nanosecond for value in values)


def _spelled(value: Any) -> str:
    if isinstance(value, list | tuple | dict | np.ndarray):
        with suppress(TypeError, ValueError):  # keys that JSON cannot hold, or a list that holds itself
            return json.dumps(value, ensure_ascii=False, default=lambda part: getattr(part, "tolist", part.__str__)())
    return str(value)
