"""Cuts a piece of text into records and fields."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dqmap.arrays import NO_ROWS, Flags, Ints, arrow_flags, counter_of, slices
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
    doubled: Flags | None  # by field: it is quoted and holds a doubled quote

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def size(self) -> int:
        """The bytes that the records take up, with their line ends."""
        return int(self.marks.line_starts[self.heads[-1]])

    @property
    def widths(self) -> Ints:
        return self.fields[1:] - self.fields[:-1]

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
        fields = self.fields.take(records)
        picks = pa.array(np.multiply(fields, 2, dtype=np.int32))
        pieces = self._pieces()
        return [self._plain(pc.take(pieces[2 * place :], picks, boundscheck=False), fields, place) for place in places]

    def values(self, record: int) -> list[str]:
        """The values of one record, whatever its bytes."""
        fields = np.arange(self.fields[record], self.fields[record + 1])
        values = self._plain(self._pieces().take(2 * fields).view(pa.binary()), fields, 0)
        return [value.decode(errors="replace") for value in values.to_pylist()]

    def _pieces(self) -> pa.Array:
        """Fields and the gaps between them, in turn, without a copy."""
        buffers = [None, pa.py_buffer(self.bounds), pa.py_buffer(self.data)]
        return pa.Array.from_buffers(pa.string(), len(self.bounds) - 1, buffers)

    def _plain(self, values: pa.Array, fields: Ints, place: int) -> pa.Array:
        """`values` with doubled quotes and escapes undone."""
        quote, escape = self.dialect.quote.decode(), self.dialect.escape.decode()
        plain, escapes = values, ""
        if escape and self.dialect.escape in self.data:
            specials = filter(None, [escape, quote, self.dialect.delimiter.decode()[:1]])
            escapes = f"{re.escape(escape)}(\r|\n|{'|'.join(map(re.escape, specials))})"
            plain = pc.replace_substring_regex(values, escapes, r"\1")
        if self.doubled is None or not (doubled := self.doubled[place:].take(fields)).any():
            return plain
        mask = arrow_flags(doubled)
        if escapes:
            pairs = f"{escapes}|{re.escape(quote)}({re.escape(quote)})"
            return pc.replace_with_mask(plain, mask, pc.replace_substring_regex(values.filter(mask), pairs, r"\1\2"))
        return pc.replace_with_mask(plain, mask, pc.replace_substring(values.filter(mask), 2 * quote, quote))


def cut(data: bytes, dialect: Dialect, *, final: bool) -> Records:
    """The records of `data`, as far as they are certain. If it is `final`, no text follows it."""
    marks = find_marks(data, dialect, final)
    line_starts, count = marks.line_starts[:-1], len(marks.line_marks)
    comments = _starting_with(data, marks, dialect.comment) if dialect.comment else NO_ROWS
    if marks.is_quote is None or not marks.is_quote.any():
        fields = np.append(0, marks.line_marks + 1)
        heads = np.arange(count + 1)
        ends, bounds = marks.line_ends, marks.bounds
        return Records(data, dialect, marks, heads, line_starts, ends, fields, bounds, comments, NO_ROWS, NO_ROWS, None)

    undecided_from = len(data) if final else len(data) - MAX_RECORD - 1
    quoting = read_quotes(marks, marks.is_quote, comments, MAX_RECORD, undecided_from)
    is_head = np.ones(count + 1, bool)
    is_head[quoting.continued] = False
    heads = np.flatnonzero(is_head)
    # Taking a mark away takes away its pair of bounds, and so joins the text before it to the text after.
    pairs = pa.Array.from_buffers(pa.int64(), len(quoting.is_text), [None, pa.py_buffer(marks.bounds[1:])])
    bounds = np.append(marks.bounds[:1], pairs.filter(arrow_flags(~quoting.is_text)).to_numpy().view(np.int32))
    texts_before = counter_of(quoting.is_text)

    def field_of(places: Ints) -> Ints:
        return places - texts_before(places)

    quoted = 2 * field_of(quoting.opening)
    bounds[quoted] += 1
    bounds[1:][quoted] -= 1
    fields = np.append(0, field_of(marks.line_marks.take(heads[1:] - 1)) + 1)
    doubled = None
    if len(quoting.doubled):
        doubled = np.zeros(fields[-1], bool)
        doubled[field_of(quoting.doubled)] = True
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
        doubled,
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
