"""Dates and times, read from their digits into seconds since 1970."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dqmap.arrays import Flags, Ints
from dqmap.rules.kinds import Notation
from dqmap.rules.layouts import Layout, layouts
from dqmap.rules.numerals import POWERS, Numerals, nearest_floats
from dqmap.rules.shapes import Shapes

DAY = 86_400
NANOS = 10**9
FIRST, LAST = -62_135_596_800, 253_402_300_799  # the years 1 to 9999
EPOCHS = {"epoch": 9, "%s": 9, "epoch_ms": 6, "epoch_us": 3, "epoch_ns": 0}  # each unit is 10^n nanoseconds
SERIALS = {"excel": (25_569, 61), "excel_1904": (24_107, 0)}  # the number of 1970-01-01, and the first sound one


class Fault(IntEnum):
    """In rising order of how far the reading got."""

    NONE = 0
    NO_FORMAT = 1
    IMPOSSIBLE = 2
    AMBIGUOUS = 3
    HAS_TIME = 4
    TOO_FINE = 5
    OUT_OF_RANGE = 6
    CLOCK_CHANGE = 7


@dataclass(frozen=True)
class Moments:
    """An array of one entry stands for all values."""

    seconds: Ints  # on the clock that the value was written by
    nanos: Ints
    faults: Ints
    zoned: Flags  # the value tells its own offset
    offsets: Ints  # in seconds

    @classmethod
    def of(cls, seconds: Any = 0, nanos: Any = 0, faults: Any = 0, zoned: Any = False, offsets: Any = 0) -> "Moments":
        return cls(*map(np.atleast_1d, (seconds, nanos, faults, zoned, offsets)))

    def merged(self, other: "Moments") -> "Moments":
        """Whichever reading is sound. If both are, they must agree."""
        mine, theirs = self.faults == Fault.NONE, other.faults == Fault.NONE
        differ = (self.seconds != other.seconds) | (self.nanos != other.nanos) | (self.offsets != other.offsets)
        ambiguous = (mine & theirs & differ) | (self.faults == Fault.AMBIGUOUS)
        faults = np.select([ambiguous, mine | theirs], [Fault.AMBIGUOUS, 0], np.maximum(self.faults, other.faults))
        chosen = {name: np.where(mine, value, vars(other)[name]) for name, value in vars(self).items()}
        return Moments(**chosen | {"faults": faults})


def from_patterns(text: pa.Array, patterns: tuple[re.Pattern[bytes], ...]) -> list[Moments]:
    """Every way to read each value: the first ways of all values, then the second ways, and so on."""
    shapes, unfit = Shapes(text), Layout({}, {})
    found = [layouts(shape, patterns) for shape in shapes.distinct]
    turns = range(max(map(len, found)))
    return [_Fields(shapes, [each[turn] if turn < len(each) else unfit for each in found]).read() for turn in turns]


def from_count(text: pa.Array, format: str, notation: Notation) -> Moments:
    """Reads numbers that count seconds, or days."""
    if format in EPOCHS:
        low, high, faults = Numerals(text, notation).scaled(EPOCHS[format], 19)
        return Moments.of(*np.divmod(low, NANOS), np.minimum(faults + (high != low >> 63), Fault.NO_FORMAT), True)
    days = nearest_floats(text, notation)[0]
    zero, first = SERIALS[format]
    sound = (days >= first) & (days < 3e6)
    # A sheet holds times to the millisecond; the rest is the noise of its floats.
    seconds, millis = np.divmod(np.rint(np.where(sound, days - zero, 0) * DAY * 1000).astype(np.int64), 1000)
    return Moments.of(seconds, millis * 10**6, np.where(sound, 0, Fault.NO_FORMAT))


@cache
def _month_starts() -> Ints:
    """In days since 1970, for each month from the year 0."""
    return np.arange("0000-01", "10001-01", dtype="M8[M]").astype("M8[D]").astype(np.int32)


class _Fields:
    def __init__(self, shapes: Shapes, by_shape: Sequence[Layout]) -> None:
        self.shapes, self.layouts = shapes, by_shape
        self.written = {name for layout in by_shape for name in (*layout.spans, *layout.words)}

    def read(self) -> Moments:
        days, real_day = self._days()
        time, real_time = self._time()
        sound = real_day & real_time
        for name in self.written:
            if name.startswith("digit_"):
                sound = sound & (self._number(name, int(name[-1])) == int(name[-1]))
        sign, hours, minutes = self._word("offset_sign"), self._number("offset_hours"), self._number("offset_minutes")
        sound = sound & (hours < 24) & (minutes < 60)
        nanos = self._number("fraction") * POWERS[9 - self._word("fraction_digits")]
        faults = np.where(self._word("fits"), ~sound * np.int8(Fault.IMPOSSIBLE), np.int8(Fault.NO_FORMAT))
        return Moments(days * np.int64(DAY) + time, nanos, faults, sign != 0, sign * (3600 * hours + 60 * minutes))

    def _days(self) -> tuple[Ints, Flags]:
        year = self._number("year")
        if "short_year" in self.written:
            short = self._number("short_year", -1)
            year = np.select([short < 0, short < 69], [year, 2000 + short], 1900 + short)
        by_year = self._has("day_of_year")
        month, day = self._number("month") + (self._word("month_name") + by_year), self._number("day", 1)
        if by_year.any():
            day = day + self._number("day_of_year", 1) - 1
        place = (12 * year + month - 1).astype(np.intp)
        days = _month_starts().take(place, mode="clip") + day - 1
        after = _month_starts().take(place + np.where(by_year, 12, 1), mode="clip")
        real = (year > 0) & (month > 0) & (month <= 12) & (day > 0) & (days < after)
        if "weekday" in self.written:
            weekday = self._word("weekday")
            real = real & ((weekday == 0) | (weekday == (days + 3) % 7 + 1))
        return days, real

    def _time(self) -> tuple[Ints, Flags]:
        hour, minute, second = self._number("hour"), self._number("minute"), self._number("second")
        real = (hour < 24) & (minute < 60) & (second < 60)
        if "half" in self.written:
            half = self._word("half")
            real = real & ((half == 0) | ((hour > 0) & (hour <= 12)))
            hour = np.where(half, hour % 12 + 12 * (half - 1), hour)
        return 3600 * hour + 60 * minute + second, real

    def _number(self, name: str, absent: int = 0) -> Ints:
        if name not in self.written:
            return np.full(1, absent, np.int32)
        number = self.shapes.number([layout.spans.get(name, (0, 0)) for layout in self.layouts])
        return np.where(has, number, absent) if absent and not (has := self._has(name)).all() else number

    def _has(self, name: str) -> Flags:
        return self.shapes.spread([name in layout.spans for layout in self.layouts])

    def _word(self, name: str) -> NDArray[Any]:
        return self.shapes.spread(np.array([layout.words.get(name, 0) for layout in self.layouts], np.int32))
