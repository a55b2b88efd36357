"""Finds where the keys and values of JSON objects are: in any valid objects, or faster in those of a known layout."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqmap.arrays import NO_ROWS, Flags, Ints, flags, slices
from dqmap.formats.jsontext import (
    BACKSLASH,
    QUOTE,
    SCALAR,
    SPACE,
    Bytes,
    brackets,
    doubtful,
    find_brackets,
    find_escapes,
    opens_nested,
    quote_flags,
    skip_spaces,
    unescaped,
)


@dataclass(frozen=True)
class Members:
    """The top-level keys and values of some objects. Arrays have one entry per member."""

    keys: list[str]  # each once
    key_numbers: Ints
    owners: Ints
    starts: Ints  # of the value, with its quotes
    ends: Ints

    @classmethod
    def of(cls, data: bytes, starts: Ints, ends: Ints) -> "Members":
        """Each `data[start:end]` is a valid object."""
        if not len(starts):
            return cls([], NO_ROWS, NO_ROWS, NO_ROWS, NO_ROWS)
        joined = slices(data, starts, ends).buffers()[2]
        text, heads = np.frombuffer(joined, np.uint8), np.append(0, np.cumsum(ends - starts))
        quotes = _not_nested(text[: heads[-1]], len(starts))
        following = skip_spaces(text, quotes[1::2] + 1, 1)
        is_key = np.flatnonzero(text.take(following) == ord(":"))
        key_starts, key_ends = quotes.reshape(-1, 2).take(is_key, axis=0).T
        firsts = np.searchsorted(key_starts, heads)
        counts = np.diff(firsts)
        stops = np.roll(key_starts, -1)  # after the comma or brace that ends the value
        stops[firsts[1:][counts > 0] - 1] = heads[1:][counts > 0]
        value_starts = skip_spaces(text, following.take(is_key) + 1, 1)
        value_ends = skip_spaces(text, skip_spaces(text, stops - 1, -1) - 1, -1) + 1
        keys = slices(joined, key_starts + 1, key_ends).view(pa.string()).dictionary_encode()
        owners, shifts = np.repeat(np.arange(len(starts)), counts), np.repeat(starts - heads[:-1], counts)
        names = unescaped(keys.dictionary).to_pylist()
        return cls(names, keys.indices.to_numpy(), owners, value_starts + shifts, value_ends + shifts)


def _not_nested(text: Bytes, objects: int) -> Ints:
    """The quotes of the top-level keys and strings."""
    quotes = np.flatnonzero(quote_flags(text, find_escapes(text)))
    if np.count_nonzero(opens_nested(text)) == objects:
        return quotes
    places, opens, depths = find_brackets(text, quotes)
    lengths = np.diff(np.searchsorted(quotes, places[depths - opens == 1]), prepend=0, append=len(quotes))
    return np.compress(np.repeat(np.arange(len(lengths)) & 1 == 0, lengths), quotes)


@dataclass(frozen=True)
class Layout:
    """The text around the values of one valid object. A program writes all its records alike, less some keys."""

    keys: list[str]
    leads: list[bytes]  # the text before each value, from the end of the one before
    tail: bytes

    @classmethod
    def of(cls, record: bytes) -> "Layout":
        members = Members.of(record, np.array([0]), np.array([len(record)]))
        ends = [0, *members.ends.tolist()]
        leads = [record[end:start] for end, start in zip(ends, members.starts.tolist(), strict=False)]
        return cls([members.keys[number] for number in members.key_numbers], leads, record[ends[-1] :])

    def follow(self, data: bytes, starts: Ints, ends: Ints) -> tuple[Flags, Ints]:
        """Which texts have this layout and valid values; and for each key the starts and ends of those, 0 if absent.

        Where a value ends is only a guess, but every byte of a text that fits has been checked.
        """
        scan = _Scan(data, int(ends[-1]))
        marks, last_ends = scan.marks, ends - len(self.tail)
        at, mark = starts.copy(), np.searchsorted(marks, starts)
        spans = np.empty((len(self.keys), 2, len(starts)), np.int32)
        comma = int(np.argmax(_is_mark(np.frombuffer(self.leads[-1], np.uint8))))  # the bytes before a lead's mark
        fits = scan.holds(self.tail, last_ends)
        for place, lead in enumerate(self.leads):
            present = scan.holds(lead, at)
            if not place:
                fits &= present
            rows = slice(None) if present.all() else np.flatnonzero(present)
            start = at[rows] + len(lead)
            after = mark[rows] + np.count_nonzero(_is_mark(np.frombuffer(lead, np.uint8)))
            end, following, valid = scan.values(start, after, last_ends[rows], comma)
            at[rows], mark[rows], spans[place] = end, following, 0
            spans[place, 0, rows], spans[place, 1, rows] = start, end
            fits[rows] &= valid
        return fits & (at == last_ends), spans


def _is_mark(text: Bytes) -> Flags:
    """The bytes that a string cannot hold as they are."""
    return (text < SPACE) | (text == QUOTE) | (text == BACKSLASH)  # type: ignore[no-any-return]


class _Scan:
    def __init__(self, data: bytes, size: int) -> None:
        self.data, self.size = b"".join([memoryview(data)[:size], bytes(8)]), size
        self.text = np.frombuffer(self.data, np.uint8)
        self.words = np.ndarray(size + 1, "<u8", self.data, strides=(1,))  # the eight bytes from each offset
        self.marks = np.flatnonzero(_is_mark(self.text))

    def holds(self, wanted: bytes, places: Ints) -> Flags:
        found = np.ones(len(places), bool)
        for shift in range(0, len(wanted), 8):
            part = wanted[shift : shift + 8]
            words = self.words[np.minimum(places + shift, self.size)]
            found &= words & np.uint64(256 ** len(part) - 1) == int.from_bytes(part, "little")
        return found

    def values(self, starts: Ints, marks: Ints, limits: Ints, comma: int) -> tuple[Ints, Ints, Flags]:
        """Given the first mark from each start: the value's end, the first mark from there, and whether it is valid."""
        initials = self.text.take(starts, mode="clip")
        is_string = initials == QUOTE
        stops = self.marks.take(marks + is_string, mode="clip")
        valid = is_string & (self.text.take(stops) == QUOTE)
        if is_string.all():
            return stops + 1, marks + 2, valid
        ends = np.where(is_string, stops + 1, np.where(stops >= limits, limits, stops - comma))
        marks, is_nested = marks + 2 * is_string, opens_nested(initials)
        if len(nested := np.flatnonzero(is_nested)):
            places, closers = self._partners
            ends[nested] = closers.take(np.searchsorted(places, starts[nested])) + 1
            marks[nested] = np.searchsorted(self.marks, ends[nested])
        inside = (starts < ends) & (ends <= limits)
        if len(nested := nested[inside[nested]]):
            valid[np.delete(nested, doubtful(slices(self.data, starts[nested], ends[nested])))] = True
        if len(bare := np.flatnonzero(inside & ~is_string & ~is_nested)):
            texts = slices(self.data, starts[bare], ends[bare])
            is_scalar = flags(pc.ascii_is_decimal(texts.view(pa.string()))) & (initials.take(bare) != ord("0"))
            if len(others := np.flatnonzero(~is_scalar)):
                is_scalar[others] = flags(pc.match_substring_regex(texts.take(others), rf"\A{SCALAR}\z"))
            valid[bare] = is_scalar
        return ends, marks, valid

    @cached_property
    def _partners(self) -> tuple[Ints, Ints]:
        """Each bracket, and the next one of its level, as if no string held any."""
        places = brackets(self.text)
        opens = opens_nested(self.text.take(places)).view(np.int8)
        order = np.argsort(np.cumsum(2 * opens - 1, dtype=np.int16) - opens, kind="stable")
        closers = np.zeros_like(places)
        closers[order[:-1]] = places.take(order[1:])
        return places, closers
