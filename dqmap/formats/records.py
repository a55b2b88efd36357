"""Cuts a piece of text into records and fields."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dqmap.arrays import NO_ROWS, Ints, arrow_flags, changed, counter_of, slices
from dqmap.formats.marks import Dialect, Marks, find_marks
from dqmap.formats.quotes import read_quotes

MAX_RECORD = 16 << 20


@dataclass(frozen=True)
class Records:
    """Consecutive records from the start of `data`. Arrays have one entry per record unless they say otherwise."""

    data: bytes
    dialect: Dialect
    marks: Marks
    heads: Ints  # first lines, with one more entry for the line after the last record
    starts: Ints
    ends: Ints  # before the line end
    fields: Ints  # first fields, with one more entry likewise
    bounds: NDArray[np.int32]  # field k is `data[bounds[2 * k] : bounds[2 * k + 1]]`
    comments: Ints  # these three list records
    unclosed: Ints
    lost_separator: Ints
    doubled: Ints  # the quoted fields that hold a doubled quote

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def size(self) -> int:
        """The bytes that the records take up, with their line ends."""
        return int(self.marks.line_starts[self.heads[-1]])

    @cached_property
    def widths(self) -> Ints:
        return self.fields[1:] - self.fields[:-1]

    @cached_property
    def initials(self) -> NDArray[np.uint8]:
        return np.frombuffer(self.data, np.uint8).take(self.starts)

    def before(self, offset: int) -> "Records":
        """The records that start before `offset`."""
        count = int(np.searchsorted(self.starts, offset))
        return replace(
            self,
            heads=self.heads[: count + 1],
            starts=self.starts[:count],
            ends=self.ends[:count],
            fields=self.fields[: count + 1],
            comments=self.comments[self.comments < count],
            unclosed=self.unclosed[self.unclosed < count],
            lost_separator=self.lost_separator[self.lost_separator < count],
        )

    def physical_lines(self, lines: Ints) -> Ints:
        """How many physical lines come before each of `lines`."""
        breaks = self.marks.escaped_breaks
        return lines + np.searchsorted(breaks, self.marks.line_starts[lines]) if len(breaks) else lines

    def raw(self, records: Ints) -> pa.Array:
        return slices(self.data, self.starts[records], self.ends[records])

    def columns(self, records: Ints, places: list[int]) -> list[pa.Array]:
        """The values at each of `places` in `records`, which must be that wide and valid UTF-8."""
        if not len(fields := self.fields.take(records)):
            return [pa.array([], pa.string()) for _ in places]
        picks, pieces = pa.array(np.multiply(fields, 2, dtype=np.int32)), self._pieces()
        owners = np.searchsorted(fields, self.doubled, side="right") - 1
        doubled_at = np.where(owners < 0, -1, self.doubled - fields.take(owners, mode="clip"))
        columns = (pc.take(pieces[2 * place :], picks, boundscheck=False) for place in places)
        return [self._plain(column, owners[doubled_at == place]) for place, column in zip(places, columns, strict=True)]

    def values(self, record: int) -> list[str]:
        """The values of one record, whatever its bytes."""
        first, end = self.fields[record : record + 2]
        doubled = self.doubled[(self.doubled >= first) & (self.doubled < end)] - first
        values = self._plain(self._pieces().take(2 * np.arange(first, end)).view(pa.binary()), doubled)
        return [value.decode(errors="replace") for value in values.to_pylist()]

    def _pieces(self) -> pa.Array:
        """Fields and the gaps between them, in turn, without a copy."""
        buffers = [None, pa.py_buffer(self.bounds), pa.py_buffer(self.data)]
        return pa.Array.from_buffers(pa.string(), len(self.bounds) - 1, buffers)

    def _plain(self, values: pa.Array, doubled: Ints) -> pa.Array:
        """`values` with escapes undone, and in the `doubled` rows doubled quotes too."""
        quote, escape = self.dialect.quote.decode(), self.dialect.escape.decode()
        has_escapes = escape and self.dialect.escape in self.data
        if not has_escapes and not len(doubled):
            return values
        is_doubled = np.zeros(len(values), bool)
        is_doubled[doubled] = True
        if not has_escapes:
            return changed(values, is_doubled, lambda some: pc.replace_substring(some, 2 * quote, quote))
        specials = filter(None, [escape, quote, self.dialect.delimiter.decode()[:1]])
        escapes = f"{re.escape(escape)}(\r|\n|{'|'.join(map(re.escape, specials))})"
        pairs = f"{escapes}|{re.escape(quote)}({re.escape(quote)})"
        values = changed(values, is_doubled, lambda some: pc.replace_substring_regex(some, pairs, r"\1\2"))
        return changed(values, ~is_doubled, lambda some: pc.replace_substring_regex(some, escapes, r"\1"))


def cut(data: bytes, dialect: Dialect, *, final: bool) -> Records:
    """The records of `data`, as far as they are certain. If it is `final`, no text follows it."""
    marks = find_marks(data, dialect, final)
    line_starts, count = marks.line_starts[:-1], len(marks.line_marks)
    comments = _starting_with(data, marks, dialect.comment) if dialect.comment else NO_ROWS
    if marks.is_quote is None or not marks.is_quote.any():
        fields = np.zeros(count + 1, np.intp)
        np.add(marks.line_marks, 1, out=fields[1:])
        heads = np.arange(count + 1)
        ends, bounds, none = marks.line_ends, marks.bounds, NO_ROWS
        return Records(data, dialect, marks, heads, line_starts, ends, fields, bounds, comments, none, none, none)

    undecided_from = len(data) if final else len(data) - MAX_RECORD - 1
    quoting = read_quotes(marks, marks.is_quote, comments, MAX_RECORD, undecided_from)
    is_head = np.ones(count + 1, bool)
    is_head[quoting.continued] = False
    heads = np.flatnonzero(is_head)
    # Taking a mark away takes away its pair of bounds, and so joins the text before it to the text after.
    pairs = pa.array(marks.pairs).filter(arrow_flags(np.append(True, ~quoting.is_text)))
    bounds = np.frombuffer(pairs.buffers()[1], np.int32, 2 * len(pairs))[1:]
    texts_before = counter_of(quoting.is_text)

    def field_of(places: Ints) -> Ints:
        return places - texts_before(places)

    quoted = 2 * field_of(quoting.opening)
    bounds[quoted] += 1
    bounds[1:][quoted] -= 1
    fields = np.append(0, field_of(marks.line_marks.take(heads[1:] - 1)) + 1)
    records = Records(
        data,
        dialect,
        marks,
        heads,
        line_starts.take(heads[:-1]),
        marks.line_ends.take(heads[1:] - 1),
        fields,
        bounds,
        np.searchsorted(heads, comments[is_head[comments]]),
        np.searchsorted(heads, quoting.unclosed),
        _lost_separators(data, marks, field_of(quoting.stray), bounds, fields),
        field_of(quoting.doubled),
    )
    return records.before(int(marks.line_starts[quoting.lines])) if quoting.lines < count else records


def _starting_with(data: bytes, marks: Marks, prefix: bytes) -> Ints:
    text = np.frombuffer(data, np.uint8)
    lines = np.flatnonzero(marks.line_ends - marks.line_starts[:-1] >= len(prefix))
    for shift, byte in enumerate(prefix):
        lines = lines[text.take(marks.line_starts.take(lines) + shift) == byte]
    return lines


def _lost_separators(data: bytes, marks: Marks, owners: Ints, bounds: Ints, fields: Ints) -> Ints:
    """As in `7"Oak, red"`: two unquoted fields with odd quotes, the later ending in one after no digit."""
    if len(owners) < 2 or marks.is_quote is None:  # `owners` has the field of each odd run of quotes
        return NO_ROWS
    firsts = np.flatnonzero(np.append(True, owners[1:] != owners[:-1]))
    odd = owners[firsts[np.diff(firsts, append=len(owners)) & 1 == 1]]
    records = np.searchsorted(fields, odd, side="right") - 1
    if not len(later := np.flatnonzero(records[1:] == records[:-1]) + 1):
        return NO_ROWS
    end = bounds[2 * odd[later] + 1]
    quotes = marks.bounds[1::2][marks.is_quote]
    ends_in_quote = quotes.take(np.searchsorted(quotes, end - 1), mode="clip") == end - 1
    before_quote = np.frombuffer(data, np.uint8)[end - 2]
    return np.unique(records[later[ends_in_quote & ((before_quote < ord("0")) | (before_quote > ord("9")))]])
