"""Text grouped by shape: a value with every digit written as 1.

A column of a million distinct numbers or dates has a handful of shapes. A plain regular expression reads each shape
once, and numpy applies that reading to all its values, so an unusual spelling is about as fast as a common one.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dqmap.arrays import Ints, text_buffers

MAX_LENGTH = 512  # in bytes; no number or date is longer
SPACE = rb"(?: |\xc2\xa0|\xe2\x80[\x89\xaf])"  # plain, no-break, thin and narrow no-break, in UTF-8
MINUS = rb"(?:-|\xe2\x88\x92)"


class Shapes:
    """Null values have a shape too, that of whatever bytes lie under them."""

    def __init__(self, text: pa.Array) -> None:
        offsets, data = text_buffers(text)
        self.data, self.offsets = data[offsets[0] : offsets[-1]], offsets - offsets[0]
        digits = self.data - np.uint8(ord("0"))
        self.is_digit = digits < 10
        self.digits = digits * self.is_digit
        outline = self.data - self.digits + self.is_digit
        outlines = from_buffers(self.offsets, outline, pa.binary())
        self.width = int(self.offsets[-1]) // max(len(text), 1)
        self.codes: Ints | None = None  # which shape each value has, if they differ
        if (np.diff(self.offsets) == self.width).all() and np.array_equal(
            outline[self.width :], outline[: -self.width]
        ):
            self.outlines = outlines[:1]
        else:
            encoded = outlines.dictionary_encode()
            self.outlines, self.codes = encoded.dictionary, encoded.indices.to_numpy().astype(np.intp)
        self.distinct: list[bytes] = [shape if len(shape) <= MAX_LENGTH else b"" for shape in self.outlines.to_pylist()]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def spread(self, by_shape: Sequence[Any] | NDArray[Any]) -> NDArray[Any]:
        """An entry per value; or, if they are all alike, a single one to broadcast."""
        table = np.asarray(by_shape)
        return table[:1] if self.codes is None or (table == table[0]).all() else table.take(self.codes)

    def number(self, spans: Sequence[tuple[int, int]]) -> Ints:
        """The number of up to nine digits that each value holds, given each shape's `[start, end)`; 0 if empty."""
        starts, ends = np.array(spans, np.int32).T
        lengths = ends - starts
        number: Ints = np.zeros(1, np.int32)
        last = None if self.codes is None else (self.offsets[:-1] + self.spread(ends - 1)).astype(np.intp)
        for place in range(lengths.max()):
            if last is None:
                digit = self.digits[ends[0] - 1 - place :: self.width]
            else:
                digit = self.digits.take(last - place, mode="clip")
                if place >= lengths.min():
                    digit *= self.spread(lengths > place)
            number = np.add(number, digit * np.int32(10**place))
        return number

    def only_digits(self) -> pa.Array:
        """Each value without its other characters."""
        counts = self.spread(pc.count_substring(self.outlines, "1").to_numpy())
        offsets = np.zeros(len(self) + 1, np.int32)
        np.cumsum(np.broadcast_to(counts, len(self)), out=offsets[1:])
        return from_buffers(offsets, np.compress(self.is_digit, self.data))


def from_buffers(offsets: Ints, data: NDArray[Any], type: pa.DataType | None = None) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets.astype(np.int32, copy=False)), pa.py_buffer(data)]
    return pa.Array.from_buffers(type or pa.string(), len(offsets) - 1, buffers)


def substrings(text: pa.Array, starts: Ints, ends: Ints) -> pa.Array:
    """The bytes `[start, end)` of each value."""
    offsets, data = text_buffers(text)
    bounds = np.empty(2 * len(text) + 1, np.int32)
    bounds[:-1:2], bounds[1::2], bounds[-1] = offsets[:-1] + starts, offsets[:-1] + ends, offsets[-1]
    return from_buffers(bounds, data).take(np.arange(0, 2 * len(text), 2, dtype=np.int32))
