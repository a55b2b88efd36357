"""Cells that arrive with a type of their own, from Parquet, sheets, JSON and tables."""

from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dqmap.arrays import Flags, as_text, changed, flags, without
from dqmap.rules.text import has_byte


def missing(values: pa.Array) -> Flags:
    return flags(values.is_null()) if values.null_count else np.zeros(len(values), bool)


def floats_of(values: pa.Array) -> NDArray[Any]:
    """Null becomes NaN."""
    return np.asarray(values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def plain(values: pa.Array) -> pa.Array:
    """The same values in the layout that the rules work on."""
    type = values.type
    if pa.types.is_dictionary(type):
        return plain(values.dictionary).take(values.indices)
    if pa.types.is_run_end_encoded(type):
        return plain(pc.run_end_decode(values))
    if isinstance(type, pa.BaseExtensionType):
        if type == pa.uuid():
            return as_text(values)
        return plain(values.storage).cast(pa.bool_()) if type.extension_name == "arrow.bool8" else plain(values.storage)
    if pa.types.is_large_string(type) or pa.types.is_string_view(type) or pa.types.is_null(type):
        return values.cast(pa.string())
    if pa.types.is_float16(type):
        return values.cast(pa.float32())
    if pa.types.is_decimal(type) and type.bit_width < 128:
        return values.cast(pa.decimal128(type.precision, type.scale))
    return _decoded(values) if "binary" in str(type) and not pa.types.is_nested(type) else values


def by_kind(values: pa.Array) -> list[pa.Array]:
    """An array for each kind of cell in `values`, null in the places of the other kinds."""
    if not pa.types.is_union((values := plain(values)).type):
        return [values]
    if values.offset:
        values = values.take(np.arange(len(values)))
    codes = np.frombuffer(values.buffers()[1], np.int8, len(values))
    kinds = []
    for place, code in enumerate(values.type.type_codes):
        if (codes == code).any():
            kind = values.field(place) if values.field(place).type == pa.binary() else plain(values.field(place))
            kinds.append(kind.take(pa.array(np.arange(len(values)), mask=codes != code)))
    return kinds or [pa.array([], pa.string())]


def spelled(values: pa.Array) -> pa.Array:
    """Any values as text, as a person would write them: the float 12.0 is `12`."""
    if values.type == pa.string():
        return values
    return pc.coalesce(*map(_spelled, by_kind(values)))


def _spelled(values: pa.Array) -> pa.Array:
    text = as_text(values)
    if pa.types.is_floating(values.type):
        whole = pc.and_(pc.equal(values, pc.floor(values)), pc.less(pc.abs(values), 2.0**53))
        return pc.if_else(whole, values.cast(pa.int64(), safe=False).cast(pa.string()), text)
    if pa.types.is_decimal(values.type) and has_byte(text, "E", "E"):  # Arrow writes the smallest with an exponent
        return changed(text, flags(pc.match_substring(text, "E")), _without_exponent)
    if pa.types.is_duration(values.type):
        return pc.binary_join_element_wise(text, values.type.unit, "")
    if pa.types.is_timestamp(values.type) or pa.types.is_time(values.type):
        return pc.replace_substring_regex(text, r"\.0+($|[-+Z])", r"\1")
    return text


def _without_exponent(text: pa.Array) -> pa.Array:
    return pa.array([f"{Decimal(value):f}" for value in text.to_pylist()])


def _decoded(values: pa.Array) -> pa.Array:
    """Bytes that are UTF-8 are text, as older Parquet writers store it. Other bytes stay bytes."""
    try:
        return values.cast(pa.binary()).cast(pa.string())
    except pa.ArrowInvalid:
        is_bytes = np.array([v is not None and v.decode(errors="ignore").encode() != v for v in values.to_pylist()])
        text = without(values.cast(pa.binary()), is_bytes).cast(pa.string())
        return pa.UnionArray.from_sparse(pa.array(is_bytes.astype(np.int8)), [text, values.cast(pa.binary())])
