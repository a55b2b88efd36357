"""Text grouped by shape: a value with every digit written as 1.

A column of a million distinct numbers or dates has a handful of shapes. A plain regular expression reads each shape
once, and numpy applies that reading to all its values, so an unusual spelling is about as fast as a common one.
"""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dqmap.arrays import Ints, arrow_flags, flags, text_buffers

MAX_LENGTH = 512  # in bytes; no number or date is longer
SPACE = rb"(?: |\xc2\xa0|\xe2\x80[\x89\xaf])"  # plain, no-break, thin and narrow no-break, in UTF-8
MINUS = rb"(?:-|\xe2\x88\x92)"


class Shapes:
    """Null values have a shape too, that of whatever bytes lie under them."""

    def __init__(self, text: pa.Array) -> None:
        offsets, data = text_buffers(text)
        self.data, self.offsets = data[offsets[0] : offsets[-1]], offsets - offsets[0]
        self.lengths = offsets[1:] - offsets[:-1]
        self.digits = self.data - np.uint8(ord("0"))
        self.is_digit = self.digits < 10
        self.digits *= self.is_digit.view(np.uint8)
        outline = self.data - self.digits
        outline += self.is_digit.view(np.uint8)
        outlines = from_buffers(self.offsets, outline, pa.binary())
        self.width = width = len(outline) // max(len(text), 1)
        self.codes: Ints | None = None  # which shape each value has, if they differ
        if (self.lengths == width).all() and (outline[width:] == outline[:-width]).all():
            self.outlines = outlines[:1]
        else:
            encoded = outlines.dictionary_encode()
            self.outlines, self.codes = encoded.dictionary, encoded.indices.to_numpy().astype(np.intp)

    @cached_property
    def distinct(self) -> list[bytes]:
        return [shape if len(shape) <= MAX_LENGTH else b"" for shape in self.outlines.to_pylist()]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def spread(self, by_shape: Sequence[Any] | NDArray[Any]) -> NDArray[Any]:
        """An entry per value; or, if they are all alike, a single one to broadcast."""
        table = np.asarray(by_shape)
        return table[:1] if self.codes is None or (table == table[0]).all() else table.take(self.codes)

    def number(self, spans: Sequence[tuple[int, int]]) -> Ints:
        """The number of up to nine digits that each value holds, given each shape's `[start, end)`; 0 if empty."""
        number = np.zeros(len(self), np.int32)
        if self.codes is None:
            for place in range(*spans[0]):
                number *= 10
                number += self.digits[place :: self.width]
            return number
        starts, ends = np.array(spans, np.intp).T
        lengths, after = ends - starts, self.offsets[:-1] + self.spread(ends)
        for back in range(lengths.max(), 0, -1):
            digit = self.digits.take(after - back, mode="clip")
            number *= 10
            number += digit if back <= lengths.min() else digit * self.spread(lengths >= back)
        return number

    def only_digits(self) -> pa.Array:
        """Each value without its other characters."""
        counts = np.array([shape.count(b"1") for shape in self.outlines.to_pylist()], np.int32)
        offsets = np.zeros(len(self) + 1, np.int32)
        offsets[1:] = counts if self.codes is None else counts.take(self.codes)
        return from_buffers(offsets.cumsum(out=offsets), self.data.compress(self.is_digit))


class WholeMatch:
    """A regular expression (RE2). If it treats all digits alike, it is tried on shapes where those are few."""

    SAMPLE = 256
    # Where a digit in a pattern does not single out a digit in the text: a count, and the whole range in a class.
    _HARMLESS = re.compile(
        r"\\[^\dxQ]|\{(?:0|[1-9]\d*)(?:,(?:[1-9]\d*)?)?\}|\[\^?(?:\\[^\dxQ]|[^\]\[\\\d]|(?<!-)0-9)+\]"
    )

    def __init__(self, pattern: str) -> None:
        self.pattern = rf"\A(?:{pattern})\z"
        self.by_shape = not re.search(r"[\d\[\\]", self._HARMLESS.sub("", pattern))

    def matches(self, text: pa.Array) -> pa.Array:
        """The answer for a null value means nothing."""
        if self.by_shape and len(text) > 16 * self.SAMPLE and len(Shapes(text[: self.SAMPLE]).outlines) <= 16:
            shapes = Shapes(text)
            matches = flags(pc.match_substring_regex(shapes.outlines.view(pa.string()), self.pattern))
            return arrow_flags(np.full(len(text), shapes.spread(matches)))
        return pc.match_substring_regex(text, self.pattern)


def from_buffers(offsets: Ints, data: NDArray[Any], type: pa.DataType | None = None) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets.astype(np.int32, copy=False)), pa.py_buffer(data)]
    return pa.Array.from_buffers(type or pa.string(), len(offsets) - 1, buffers)


def substrings(text: pa.Array, starts: Ints, ends: Ints) -> pa.Array:
    """The bytes `[start, end)` of each value."""
    offsets, data = text_buffers(text)
    bounds = np.empty(2 * len(text) + 1, np.int32)
    bounds[:-1:2], bounds[1::2], bounds[-1] = offsets[:-1] + starts, offsets[:-1] + ends, offsets[-1]
    return from_buffers(bounds, data).take(np.arange(0, 2 * len(text), 2, dtype=np.int32))
