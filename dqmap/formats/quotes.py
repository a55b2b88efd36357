"""The quoting grammar, for all the lines of a block at once.

A line is entered either outside a quoted field or inside one. Both readings are worked out for every line, and
records are then chained from the first line. That is exact on dirty text, where a count of quotes is not.
"""

from dataclasses import dataclass

import numpy as np

from dqmap.arrays import NO_ROWS, Flags, Ints, counter_of, ranges
from dqmap.formats.marks import Marks, first_come


@dataclass(frozen=True)
class Quoting:
    lines: int  # how many lines are settled; a record that may close in text yet to be read is not
    continued: Ints  # the lines that are not the first of their record
    unclosed: Ints  # the lines whose quotes are not sound
    is_text: Flags  # by mark: it is a quote, or lies within quotes, so it ends no field
    opening: Ints  # marks that open a quoted field
    doubled: Ints  # a mark of each doubled quote within a quoted field
    stray: Ints  # marks that end an odd run of quotes in an unquoted field


class _Runs:
    """Each run of adjacent quotes. An even run leaves the state as it was; an odd one may change it."""

    def __init__(self, marks: Marks, is_quote: Flags) -> None:
        touches_previous = marks.touches_previous()
        joined = is_quote[:-1] & is_quote[1:] & touches_previous[1:]
        self.first = self.last = np.flatnonzero(is_quote)
        self.odd = np.ones(len(self.first), bool)
        if joined.any():
            self.first = np.flatnonzero(is_quote & ~np.append(False, joined))
            self.last = np.flatnonzero(is_quote & ~np.append(joined, False))
            self.odd = (self.last - self.first) & 1 == 0
        self.at_field_start = touches_previous.take(self.first)
        self.at_field_end = touches_previous[1:].take(self.last)
        self.line = counter_of(marks.is_line_end)(self.first)
        self.starts_line = np.append(True, self.line[1:] != self.line[:-1])
        self.line_closers = np.flatnonzero(np.append(self.starts_line[1:], True))

    def walk(self, line_count: int, *, entered_inside: bool) -> tuple[Flags, Flags, Flags]:
        """Whether each run is reached inside a quoted field; which lines break the grammar; which end inside."""
        flips = self.odd & self.at_field_start  # opens a field, or closes one
        leaves = self.odd & ~self.at_field_start  # closes a field, or is plain text: outside either way
        known = leaves | self.starts_line
        state = ~leaves & (flips ^ entered_inside)  # right wherever it is `known`
        # The state after a run is the last known state, flipped once for each flip since.
        clock = np.cumsum(flips.view(np.int8) + 2 * known.view(np.int8), dtype=np.int32)
        after = (clock - np.maximum.accumulate((clock - state) * known)) & 1 == 1
        before = np.append(False, after[:-1])
        before = before | self.starts_line if entered_inside else before & ~self.starts_line

        closes = (before & self.odd) | (~before & ~self.odd & self.at_field_start)
        faulty = np.zeros(line_count, bool)
        faulty[self.line[closes & ~self.at_field_end]] = True
        ends_inside = np.full(line_count, entered_inside)
        ends_inside[self.line.take(self.line_closers)] = after.take(self.line_closers)
        return before, faulty, ends_inside & ~faulty


def read_quotes(marks: Marks, is_quote: Flags, comments: Ints, limit: int, undecided_from: int) -> Quoting:
    """A record is at most `limit` bytes. One that is still open may close later if it starts at `undecided_from` on."""
    if not len(comments) and marks.line_starts[-1] <= limit and (quoting := _if_all_paired(marks, is_quote)):
        return quoting
    runs, count = _Runs(marks, is_quote), len(marks.line_marks)
    inside, faulty, opens = runs.walk(count, entered_inside=False)
    faulty[comments] = opens[comments] = False
    continued, lines = NO_ROWS, count
    is_continued = np.zeros(count, bool)

    if len(heads := np.flatnonzero(opens)):
        inside_if_continued, faulty_if_continued, stays_open = runs.walk(count, entered_inside=True)
        enders = np.append(np.flatnonzero(~stays_open), count)
        tails = enders[np.searchsorted(enders, heads, side="right")]
        starts, is_open = marks.line_starts[heads], tails == count
        tails = np.minimum(tails, count - 1)
        sound = ~is_open & ~faulty_if_continued[tails] & (marks.line_ends[tails] - starts <= limit)
        taken = first_come(heads, np.where(sound, tails, heads) + 1)
        lines = int(heads[taken & is_open & (starts >= undecided_from)].min(initial=count))
        continued = ranges(heads[taken & sound] + 1, tails[taken & sound] + 1)
        is_continued[continued] = True
        faulty[heads[taken & ~sound]] = True
        faulty[continued] = False
        inside = np.where(is_continued.take(runs.line), inside_if_continued, inside)

    ignored = faulty.copy()
    ignored[comments] = ~is_continued[comments]
    counts = ~ignored.take(runs.line) if ignored.any() else np.ones(len(inside), bool)
    inside &= counts
    opening = counts & ~inside & runs.at_field_start
    is_text = is_quote.copy()
    covering = np.flatnonzero(inside[1:] & (runs.first[1:] - runs.last[:-1] > 1))
    is_text[ranges(runs.last[covering] + 1, runs.first[covering + 1])] = True
    long = NO_ROWS if runs.first is runs.last else np.flatnonzero(runs.last > runs.first)
    doubled = long[inside[long] | (opening[long] & (runs.last[long] - runs.first[long] > 1))]
    stray = runs.last[counts & ~inside & ~runs.at_field_start & runs.odd]
    return Quoting(lines, continued, np.flatnonzero(faulty), is_text, runs.first[opening], runs.first[doubled], stray)


def _if_all_paired(marks: Marks, is_quote: Flags) -> Quoting | None:
    """The usual block, whose quotes open and close by turns. It is sound if each has a mark right on its outer side."""
    quotes, touches_previous = np.flatnonzero(is_quote), marks.touches_previous()
    opens, closes = quotes[::2].copy(), quotes[1::2].copy()
    if len(quotes) & 1 or not (touches_previous.take(opens).all() and touches_previous[1:].take(closes).all()):
        return None
    covering = np.flatnonzero(closes - opens > 1)
    covered, is_text = ranges(opens[covering] + 1, closes[covering]), is_quote.copy()
    is_text[covered] = True
    continued = np.searchsorted(marks.line_marks, covered[marks.is_line_end[covered]]) + 1
    reopens = is_quote.take(opens - 1)  # the second of a doubled quote
    opening = opens[~reopens] if reopens.any() else opens
    return Quoting(len(marks.line_marks), continued, NO_ROWS, is_text, opening, opens[reopens], NO_ROWS)
