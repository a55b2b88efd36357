"""Finds the bytes that give delimited text its shape: separators, line ends and quotes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dqmap.arrays import NO_ROWS, Flags, Ints

LF, CR, SPACE = b"\n\r "


@dataclass(frozen=True)
class Dialect:
    """An empty value turns its feature off, so the default reads plain lines."""

    delimiter: bytes = b""
    quote: bytes = b""
    escape: bytes = b""
    comment: bytes = b""
    skip_spaces: bool = False


@dataclass(frozen=True)
class Marks:
    """The marks of some whole lines. The text before mark k is `data[bounds[2 * k] : bounds[2 * k + 1]]`."""

    pairs: NDArray[np.int64]  # where each mark starts and ends, as two 32-bit halves; the first stands before the text
    is_line_end: Flags
    is_quote: Flags | None  # None if there is no quote
    line_marks: Ints  # the mark that ends each line
    line_starts: Ints  # with one more entry, for where the next line would start
    line_ends: Ints
    escaped_breaks: Ints  # offsets of the physical line ends that an escape made into text

    @property
    def bounds(self) -> NDArray[np.int32]:
        return self.pairs.view(np.int32)[1:]

    def touches_previous(self) -> Flags:
        """By mark: no text comes before it."""
        return np.equal(self.bounds[:-1:2], self.bounds[1::2])


def find_marks(data: bytes, dialect: Dialect, final: bool) -> Marks:
    """The marks of the complete lines in `data`. If it is `final`, its last line needs no line end."""
    text = np.frombuffer(data, np.uint8)
    escaped = _starts_of(text, dialect.escape, 2) + 1 if dialect.escape and dialect.escape in data else NO_ROWS
    has_cr, has_quote = b"\r" in data, bool(dialect.quote) and dialect.quote in data

    is_mark = np.zeros(len(text) + 1, bool)
    within = np.equal(text, LF, out=is_mark[:-1])
    if has_cr:
        is_cr = text == CR
        is_cr[escaped[escaped < len(text)]] = False
        np.greater(within[1:], is_cr[:-1], out=within[1:])  # CRLF is one mark
        is_cr[-1] &= final  # its LF may be in the next read
        within |= is_cr
    if has_quote:
        within |= text == dialect.quote[0]
    if len(dialect.delimiter) == 1:
        within |= text == dialect.delimiter[0]
    elif dialect.delimiter:
        is_mark[_starts_of(text, dialect.delimiter, len(dialect.delimiter), escaped)] = True
    is_mark[escaped] = False
    unterminated = final and bool(data) and (data[-1] not in (LF, CR) or len(data) - 1 in escaped[-1:])
    is_mark[-1] = unterminated

    positions = np.flatnonzero(is_mark)
    kinds = text.take(positions, mode="clip")
    if unterminated:
        kinds[-1] = LF
    is_line_end = (kinds == LF) | (kinds == CR) if has_cr else kinds == LF
    line_marks = np.flatnonzero(is_line_end)
    count = int(line_marks[-1]) + 1 if len(line_marks) else 0
    positions, kinds, is_line_end = positions[:count], kinds[:count], is_line_end[:count]
    is_quote = kinds == dialect.quote[0] if has_quote else None

    pairs = np.empty(count + 1, np.int64)
    np.multiply(positions, (1 << 32) + 1, out=pairs[1:])  # fills both halves in one sweep
    pairs += 1 << 32
    bounds = pairs.view(np.int32)[1:]
    bounds[0], after = 0, bounds[2::2]
    line_ends = positions.take(line_marks)
    line_starts = np.empty(len(line_marks) + 1, np.intp)
    line_starts[0] = 0
    np.add(line_ends, 1, out=line_starts[1:])
    if has_cr:
        line_starts[1:] += (kinds.take(line_marks) == CR) & (text.take(line_starts[1:], mode="clip") == LF)
        after[line_marks] = line_starts[1:]
    if len(dialect.delimiter) > 1:
        after[kinds == dialect.delimiter[0]] += len(dialect.delimiter) - 1
    if unterminated:
        bounds[-1] = line_starts[-1] = len(data)
    if dialect.skip_spaces and count:
        _skip_spaces(text, bounds, is_quote)
    return Marks(pairs, is_line_end, is_quote, line_marks, line_starts, line_ends, _breaks(text, escaped))


def first_come(starts: Ints, ends: Ints) -> Flags:
    """Which of some ascending ranges a reader takes, if it passes over each that starts inside one it took."""
    count = len(starts)
    if (starts[1:] >= ends[:-1]).all():
        return np.ones(count, bool)
    # Pointer doubling: each round doubles the length of the chain that is known.
    following = np.append(np.searchsorted(starts, ends), count)
    taken = np.zeros(count + 1, bool)
    taken[0] = True
    while following[0] < count:
        taken[following[taken]] = True
        following = following[following]
    return taken[:-1]


def _starts_of(text: NDArray[np.uint8], wanted: bytes, width: int, escaped: Ints = NO_ROWS) -> Ints:
    """Where `wanted` is found from left to right, if each find uses up `width` bytes."""
    room = max(len(text) - len(wanted) + 1, 0)
    found = text[:room] == wanted[0]
    for shift, byte in enumerate(wanted[1:], 1):
        found &= text[shift : room + shift] == byte
    found[escaped[escaped < room]] = False
    starts = np.flatnonzero(found)
    return starts[first_come(starts, starts + width)]


def _skip_spaces(text: NDArray[np.uint8], bounds: NDArray[np.int32], is_quote: Flags | None) -> None:
    starts, ends = bounds[:-1:2], bounds[1::2]
    may_skip = np.ones(len(starts), bool) if is_quote is None else np.append(True, ~is_quote[:-1])
    # One space is the rule, so take that in one sweep and search only for longer runs.
    starts += may_skip & (text.take(starts, mode="clip") == SPACE) & (starts < ends)
    padded = np.flatnonzero(may_skip & (text.take(starts, mode="clip") == SPACE) & (starts < ends))
    if len(padded):
        is_space = np.append(text == SPACE, False)
        run_ends = np.flatnonzero(is_space[:-1] & ~is_space[1:]) + 1
        starts[padded] = np.minimum(run_ends[np.searchsorted(run_ends, starts[padded])], ends[padded])


def _breaks(text: NDArray[np.uint8], escaped: Ints) -> Ints:
    if not len(escaped):
        return escaped
    escaped = escaped[escaped < len(text)]
    byte, following = text[escaped], text.take(escaped + 1, mode="clip")
    return escaped[(byte == LF) | ((byte == CR) & (following != LF))]  # type: ignore[no-any-return]
