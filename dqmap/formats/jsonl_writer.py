"""JSON Lines parts."""

import json
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqmap.arrays import as_text, flags, text_bytes, without
from dqmap.formats.jsontext import SPACE, compact, escaped
from dqmap.formats.writers import Writer

_ROWS_AT_ONCE_BYTES = 8 << 20  # every row repeats every key, so the text may be far larger than the batch


class JsonLinesWriter(Writer):
    def write(self, batch: pa.RecordBatch) -> None:
        step = 1 + _ROWS_AT_ONCE_BYTES // (1 + sum(len(name) + 12 for name in batch.schema.names))
        for start in range(0, batch.num_rows, step):
            rows = batch.slice(start, step)
            self.sink.write(text_bytes(_objects(rows.schema.names, rows.columns, rows.num_rows, end="\n")))


def as_json(values: pa.Array) -> pa.Array:
    """Each value as JSON text, `null` included."""
    content, quote = _spelled(values)
    return (pc.binary_join_element_wise(quote, content, quote, "") if quote else content).fill_null("null")


def _objects(names: Sequence[str], columns: Sequence[pa.Array], count: int, end: str = "") -> pa.Array:
    if not names:
        return pa.repeat("{}" + end, count)
    parts, before = [], "{"
    for name, column in zip(names, columns, strict=True):
        content, quote = (as_json(column), "") if column.null_count else _spelled(column)
        parts += [f"{before}{json.dumps(name, ensure_ascii=False)}:{quote}", content]
        before = quote + ","
    return pc.binary_join_element_wise(*parts, before[:-1] + "}" + end, "")


def _spelled(values: pa.Array) -> tuple[pa.Array, str]:
    """The text of each value that is not null, and the quote to put around it, if any."""
    type, types = values.type, pa.types
    if types.is_dictionary(type):
        return as_json(values.dictionary).take(values.indices), ""
    if isinstance(type, pa.JsonType):
        text = values.storage.cast(pa.string())
        return compact(text) if text_bytes(text).min(initial=SPACE) < SPACE else text, ""
    if types.is_integer(type) or types.is_decimal(type) or types.is_boolean(type):
        return values.cast(pa.string()), ""
    if types.is_floating(type):
        text, finite = values.cast(pa.string()), pc.is_finite(values.cast(pa.float64()))
        if finite.false_count:  # JSON has no such numbers, and null would hide them
            text = pc.if_else(finite, text, pc.binary_join_element_wise('"', text, '"', ""))
        return text, ""
    if types.is_timestamp(type):
        text = pc.replace_substring(values.cast(pa.string()), " ", "T")
        has_offset = type.tz not in (None, "UTC")
        return pc.replace_substring_regex(text, r"([+-]\d\d)(\d\d)$", r"\1:\2") if has_offset else text, '"'
    if types.is_nested(type) and not types.is_union(type):
        return without(_nested(values), flags(values.is_null())), ""
    return escaped(as_text(values)), '"'


def _nested(values: pa.Array) -> pa.Array:
    if pa.types.is_struct(values.type):
        return _objects(values.type.names, values.flatten(), len(values))
    is_map = pa.types.is_map(values.type)
    if is_map:
        values = values.cast(pa.list_(values.type.field(0)))
    items = values.flatten()
    if is_map:
        keys, items = items.flatten()
        items = pc.binary_join_element_wise(as_json(as_text(keys)), as_json(items), ":")
    lengths = pc.list_value_length(values).fill_null(0).to_numpy()
    offsets = np.append(0, np.cumsum(lengths)).astype(np.int32)
    joined = pc.binary_join(pa.ListArray.from_arrays(offsets, items if is_map else as_json(items)), ",")
    opening, closing = "{}" if is_map else "[]"
    return pc.binary_join_element_wise(opening, joined, closing, "")
