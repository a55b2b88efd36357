"""Small bridges between numpy and Arrow."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]

NO_ROWS: Ints = np.empty(0, np.intp)
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def flags(mask: pa.Array) -> Flags:
    """An Arrow boolean array as numpy; null is false."""
    if mask.null_count:
        mask = pc.fill_null(mask, False)
    return np.asarray(mask.to_numpy(zero_copy_only=False), bool)


def arrow_flags(mask: Flags) -> pa.Array:
    return pa.Array.from_buffers(pa.bool_(), len(mask), [None, pa.py_buffer(np.packbits(mask, bitorder="little"))])


def text_buffers(values: pa.Array) -> tuple[Ints, NDArray[np.uint8]]:
    """The offsets and bytes behind a string or binary array, without a copy."""
    _, offsets, data = values.buffers()
    return np.frombuffer(offsets, np.int32, len(values) + 1, 4 * values.offset), np.frombuffer(data, np.uint8)


def text_bytes(values: pa.Array) -> NDArray[np.uint8]:
    """The bytes of all the values, end to end."""
    offsets, data = text_buffers(values)
    return data[offsets[0] : offsets[-1]]


def slices(data: bytes, starts: Ints, ends: Ints) -> pa.Array:
    """`data[start:end]` for each pair, as a binary array. The pairs are in order and do not overlap."""
    bounds = np.empty(2 * len(starts) + 1, np.int32)
    bounds[:-1:2], bounds[1::2], bounds[-1] = starts, ends, len(data)
    pieces = pa.Array.from_buffers(pa.binary(), len(bounds) - 1, [None, pa.py_buffer(bounds), pa.py_buffer(data)])
    return pieces.take(np.arange(0, len(pieces), 2, dtype=np.int32))


def ranges(starts: Ints, ends: Ints) -> Ints:
    """Every integer of each `[start, end)`, end to end."""
    lengths = ends - starts
    return np.repeat(ends - np.cumsum(lengths), lengths) + np.arange(lengths.sum())


def counter_of(mask: Flags) -> Callable[[Ints], Ints]:
    """A function that says how much of `mask` is true before each of some places. It works 64 entries at a time."""
    words = np.append(np.packbits(mask, bitorder="little"), np.zeros(8 - (len(mask) + 7) // 8 % 8, np.uint8)).view(
        "<u8"
    )
    totals = np.append(0, np.cumsum(np.bitwise_count(words), dtype=np.intp))

    def count_before(places: Ints) -> Ints:
        word = places >> 6
        earlier = words.take(word) << (64 - (places & 63)).astype(np.uint64)  # numpy shifts by 64 to 0
        return np.asarray(totals.take(word) + np.bitwise_count(earlier))

    return count_before


def without(values: pa.Array, mask: Flags) -> pa.Array:
    """`values` with nulls where `mask` is true."""
    if not mask.any():
        return values
    if values.offset or not (pa.types.is_string(values.type) or pa.types.is_primitive(values.type)):
        return pc.if_else(arrow_flags(mask), pa.scalar(None, values.type), values)
    valid = arrow_flags(~mask & flags(values.is_valid()) if values.null_count else ~mask)
    return pa.Array.from_buffers(values.type, len(values), [valid.buffers()[1], *values.buffers()[1:]])


def changed(values: pa.Array, where: Flags, change: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """`values` with `change` applied only `where` it is needed."""
    if not len(rows := np.flatnonzero(where)):
        return values
    if len(rows) == len(values):
        return change(values)
    picks = np.arange(len(values), dtype=np.int32)  # twice as fast as Arrow's `replace_with_mask`
    picks[rows] = np.arange(len(values), len(values) + len(rows))
    return pc.take(pa.concat_arrays([values, change(values.take(rows))]), picks, boundscheck=False)


def is_number(type: pa.DataType) -> bool:
    return bool(pa.types.is_integer(type) or pa.types.is_floating(type) or pa.types.is_decimal(type))


def value_type(values: pa.Array) -> pa.DataType:
    return values.type.value_type if pa.types.is_dictionary(values.type) else values.type


def is_repetitive(values: pa.Array) -> bool:
    """Whether a dictionary is likely to pay, going by the first values."""
    if pa.types.is_dictionary(values.type):
        return True
    sample, can_hash = values[:4096], not (pa.types.is_nested(values.type) or hasattr(values.type, "storage_type"))
    return len(sample) >= 64 and can_hash and 2 * len(sample.unique()) <= len(sample)


def as_text(values: pa.Array) -> pa.Array:
    """Any array as strings: nested values as JSON, bytes in hexadecimal."""
    if pa.types.is_dictionary(values.type):
        return as_text(values.dictionary).take(values.indices)
    if values.type == pa.uuid():
        return _uuids(values.storage)
    if pa.types.is_nested(values.type) or "binary" in str(values.type):
        return pa.array([_spelled(value) for value in values.to_pylist()], pa.string())
    return values.cast(pa.string())


def _uuids(stored: pa.Array) -> pa.Array:
    digits = text_bytes(stored.fill_null(bytes(16)).cast(pa.binary())).tobytes().hex().encode()
    text = np.insert(np.frombuffer(digits, np.uint8).reshape(-1, 32), [8, 12, 16, 20], ord("-"), axis=1).tobytes()
    values = pa.Array.from_buffers(pa.binary(36), len(stored), [None, pa.py_buffer(text)]).cast(pa.string())
    return without(values, flags(stored.is_null()))


def _spelled(value: object) -> str | None:
    import json

    if value is None or isinstance(value, str):
        return value
    return value.hex() if isinstance(value, bytes) else json.dumps(value, ensure_ascii=False, default=str)
