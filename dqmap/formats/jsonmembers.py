"""Finds where the keys and values of JSON objects are: in any valid objects, or faster in those of a known layout."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqmap.arrays import NO_ROWS, Flags, Ints, counter_of, flags, slices
from dqmap.formats.jsontext import (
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

_IS_HEX = np.isin(np.arange(256), list(b"0123456789abcdefABCDEF"))
_IS_SHORT_ESCAPE = np.isin(np.arange(256), list(b'"\\/bfnrt'))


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
    quotes = np.flatnonzero(is_quote := quote_flags(text, find_escapes(text)))
    if np.count_nonzero(opens_nested(text)) == objects:
        return quotes
    places, opens, depths = find_brackets(text, quotes_before := counter_of(is_quote))
    lengths = np.diff(quotes_before(places[depths - opens == 1]), prepend=0, append=len(quotes))
    return np.compress(np.repeat(np.arange(len(lengths)) & 1 == 0, lengths), quotes)


@dataclass(frozen=True)
class Layout:
    """The text around the values of some objects. A program writes all its records alike, less some keys."""

    keys: list[str]
    leads: list[bytes]  # the text before each value, from the end of the one before
    tail: bytes

    @classmethod
    def of(cls, data: bytes, starts: Ints, ends: Ints) -> "Layout":
        """That of the first of these valid objects, with the keys that the others add after their first."""
        members = Members.of(data, starts, ends)
        if not members.keys:
            return cls([], [], b"")
        owners = members.owners
        is_first = np.diff(owners, prepend=-1) > 0
        lead_starts = np.where(is_first, starts.take(owners), np.roll(members.ends, 1))
        usable = np.append(0, np.flatnonzero(~is_first))
        order: list[int] = []  # key numbers, each after the key that it first followed
        leads: dict[int, bytes] = {}
        for member in np.sort(usable[np.unique(members.key_numbers[usable], return_index=True)[1]]).tolist():
            previous, number = int(members.key_numbers[member - 1]), int(members.key_numbers[member])
            order.insert(order.index(previous) + 1 if previous in leads else len(order), number)
            leads[number] = data[lead_starts[member] : members.starts[member]]
        tail = data[members.ends[-1] : ends[owners[-1]]]
        return cls([members.keys[number] for number in order], [leads[number] for number in order], tail)

    def follow(self, data: bytes, starts: Ints, ends: Ints) -> tuple[Flags, Ints]:
        """Which texts have this layout and valid values; and for each key the starts and ends of those, 0 if absent.

        Where a value ends is only a guess, but every byte of a text that fits has been checked.
        """
        scan = _Scan(data, int(ends[-1]), max(map(len, (*self.leads, self.tail))))
        at, mark, last_ends = starts.copy(), scan.marks_before(starts), ends - len(self.tail)
        spans = np.zeros((len(self.keys), 2, len(starts)), np.int32)
        comma = int(np.flatnonzero(_marks(self.leads[-1]))[0])  # the bytes from the end of a value to the next mark
        fits = scan.holds(self.tail, last_ends)
        for place, lead in enumerate(self.leads):
            present = scan.holds(lead, at)
            if not place:
                fits &= present
            rows = _where(present)
            start = at[rows] + len(lead)
            end, mark[rows], valid = scan.values(start, mark[rows] + int(_marks(lead).sum()), last_ends[rows], comma)
            at[rows], spans[place, 0, rows], spans[place, 1, rows] = end, start, end
            fits[rows] &= valid
        return fits & (at == last_ends), spans


def _where(mask: Flags) -> Ints | slice:
    """An index that copies nothing in the usual case."""
    return slice(None) if mask.all() else np.flatnonzero(mask)


def _marks(data: bytes) -> Flags:
    """Where a string would have to end: at a quote, a control character, or any but an ordinary escape."""
    text = np.frombuffer(data, np.uint8)
    is_mark: Flags = (text ^ 2) <= SPACE  # that bit swaps the quote with the space
    if b"\\" in data:
        escapes = find_escapes(text)
        following = text.take(escapes[:, None] + np.arange(1, 6), mode="clip")
        is_code = (following[:, 0] == ord("u")) & _IS_HEX.take(following[:, 1:]).all(axis=1)
        is_code &= (following[:, 1] | 0x20 != ord("d")) | (following[:, 2] < ord("8"))  # not half of a pair
        is_mark[escapes] = ~(is_code | _IS_SHORT_ESCAPE.take(following[:, 0]))
        is_mark[escapes + 1] = False
    return is_mark


class _Scan:
    def __init__(self, data: bytes, size: int, longest: int) -> None:
        self.data, self.size = b"".join([memoryview(data)[:size], bytes(longest + 8)]), size
        self.text, is_mark = np.frombuffer(self.data, np.uint8), _marks(self.data)
        self.marks, self.marks_before = np.flatnonzero(is_mark), counter_of(is_mark)

    def holds(self, wanted: bytes, places: Ints) -> Flags:
        if len(wanted) == 1:
            return np.equal(self.text.take(places, mode="clip"), wanted[0])
        parts = [wanted[shift : shift + 8] for shift in range(0, len(wanted), 8)]
        from_each_byte = np.ndarray(self.size + 1, f"V{8 * len(parts)}", self.data, strides=(1,))
        words = from_each_byte[np.minimum(places, self.size)].view("<u8").reshape(len(places), len(parts))
        words[:, -1] &= np.uint64(256 ** len(parts[-1]) - 1)
        found = np.ones(len(places), bool)
        for word, part in zip(words.T, parts, strict=True):
            found &= word == int.from_bytes(part, "little")
        return found

    def values(self, starts: Ints, marks: Ints, limits: Ints, comma: int) -> tuple[Ints, Ints, Flags]:
        """Given the first mark from each start: the value's end, the first mark from there, and whether it is valid."""
        initials = self.text.take(starts, mode="clip")
        is_string = initials == QUOTE
        if is_string.all():
            stops = self.marks.take(marks + 1, mode="clip")
            return stops + 1, marks + 2, self.text.take(stops) == QUOTE
        stops = self.marks.take(marks, mode="clip")
        ends, valid = np.where(stops >= limits, limits, stops - comma), np.zeros(len(starts), bool)
        if len(strings := np.flatnonzero(is_string)):
            ends[strings], marks[strings], valid[strings] = self.values(starts[strings], marks[strings], limits, comma)
        is_nested = opens_nested(initials)
        if len(nested := np.flatnonzero(is_nested)):
            places, closers = self._partners
            ends[nested] = closers.take(np.searchsorted(places, starts[nested])) + 1
            marks[nested] = self.marks_before(ends[nested])
        inside = (starts < ends) & (ends <= limits)
        if len(nested := nested[inside[nested]]):
            valid[np.delete(nested, doubtful(slices(self.data, starts[nested], ends[nested])))] = True
        if (is_bare := inside & ~is_string & ~is_nested).any():
            bare = _where(is_bare)
            texts = slices(self.data, starts[bare], ends[bare])
            is_scalar = flags(pc.ascii_is_decimal(texts.view(pa.string()))) & (initials[bare] != ord("0"))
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
