"""The types `date` and `timestamp`."""

import re
from abc import abstractmethod
from copy import copy
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqmap.arrays import PER_SECOND, Flags, Ints, is_number, without
from dqmap.config import Invalid, within
from dqmap.rules.kinds import POINT, Notation, ValueType
from dqmap.rules.layouts import ISO_DATES, USUAL_DATES, compiled, with_any_time
from dqmap.rules.moments import DAY, EPOCHS, FIRST, LAST, NANOS, SERIALS, Fault, Moments, from_count, from_patterns
from dqmap.rules.typed import missing, spelled
from dqmap.rules.zones import known_zone, local_offsets

if TYPE_CHECKING:
    from dqmap.rules.column_spec import ColumnSpec


class _Temporal(ValueType):
    def __init__(self, column: "ColumnSpec") -> None:
        self._use(column.format)
        if not self.counts:
            self.hints = (
                (r"^\d{5}([.,]\d+)?$", "a spreadsheet's serial number needs `format: excel`"),
                (r"^(\d{10}(\.\d+)?|\d{13})$", "time since 1970 needs `format: epoch` or `epoch_ms`"),
            )

    def _use(self, formats: tuple[str, ...]) -> None:
        self.formats = formats
        self.counts = [format for format in formats if format in EPOCHS or format in SERIALS]
        self.patterns = () if formats else with_any_time(USUAL_DATES)
        for format in formats:
            if format not in self.counts:
                with within("format"):
                    self.patterns += with_any_time(ISO_DATES) if format == "iso" else (compiled(format),)

    @abstractmethod
    def _settle(self, moments: Moments) -> tuple[Ints, Ints]:
        """The integers that the Arrow type stores, and their faults."""

    def parse(self, text: pa.Array, notation: Notation) -> pa.Array:
        return self.read(text, notation)[0]

    def convert(self, values: pa.Array) -> pa.Array:
        return self.parse(values, POINT)

    def read(self, values: pa.Array, notation: Notation) -> tuple[pa.Array, Flags | None]:
        numbers, faults = self._settle(moments := self._moments(values, notation))
        numbers = np.broadcast_to(numbers, len(values)).astype(f"i{self.arrow.byte_width}", copy=len(numbers) == 1)
        read = without(pa.array(numbers).view(self.arrow), (faults != Fault.NONE) | missing(values))
        return read, moments.zoned if pa.types.is_timestamp(self.arrow) and not self.arrow.tz else None

    def explain(self, values: pa.Array, notation: Notation) -> pa.Array:
        unfit = f"is not a {self.key} in a usual spelling with a four-digit year; declare its `format`"
        ambiguous = "is ambiguous: the day or the month may come first; declare its `format`, such as '%d/%m/%Y'"
        impossible = "is not on the calendar or the clock"
        if self.formats:
            unfit = f"does not fit the `format` {' or '.join(self.formats)}"
            ambiguous = "is ambiguous: two entries of `format` read it differently"
            impossible += f" when read by the `format` {' or '.join(self.formats)}"
        messages = {
            Fault.NO_FORMAT: unfit,
            Fault.IMPOSSIBLE: impossible,
            Fault.AMBIGUOUS: ambiguous,
            Fault.HAS_TIME: "has a time of day, which a date would lose; use `type: timestamp`",
            Fault.TOO_FINE: "is finer than a microsecond, and is never rounded; set `scale: 9`",
            Fault.OUT_OF_RANGE: "is outside the years 1 to 9999, or 1678 to 2261 with `scale: 9`",
            Fault.CLOCK_CHANGE: "is a local time that a clock change skips or repeats in its `timezone`; add an offset",
        }
        faults = self._settle(self._moments(values, notation))[1]
        return pa.array([messages.get(fault) for fault in Fault]).take(np.broadcast_to(faults, len(values)))

    def literal(self, text: str, rounding: str | None = None) -> pa.Scalar:
        """A rules file may always write ISO dates."""
        reader = copy(self)
        if re.match(r"\d{4}-\d\d-\d\d", text):
            reader._use(("iso",))
        return ValueType.literal(reader, text)

    def _moments(self, values: pa.Array, notation: Notation) -> Moments:
        if pa.types.is_date(values.type) or pa.types.is_timestamp(values.type):
            return self._typed(values)
        readings = []
        if len(values) and (values.type == pa.string() or is_number(values.type)):
            text, notation = spelled(values), notation if values.type == pa.string() else POINT
            readings = [from_count(text, format, notation) for format in self.counts]
            readings += from_patterns(text, self.patterns) if self.patterns else []
        return reduce(Moments.merged, readings) if readings else Moments.of(faults=Fault.NO_FORMAT)

    def _typed(self, values: pa.Array) -> Moments:
        if pa.types.is_date(values.type):
            values = values.cast(pa.timestamp("ms"))
        per_second, zone = PER_SECOND[values.type.unit], values.type.tz
        seconds, rest = np.divmod(values.view(pa.int64()).fill_null(0).to_numpy(), per_second)
        faults = np.where((seconds < FIRST) | (seconds > LAST), Fault.OUT_OF_RANGE, 0)
        offsets = 0
        if zone and self.key == "date":  # the day is that of the value's own clock
            local = pa.array(np.clip(seconds, FIRST, LAST), pa.timestamp("s", zone))
            offsets = pc.local_timestamp(local).view(pa.int64()).to_numpy() - seconds
        return Moments.of(seconds + offsets, rest * (NANOS // per_second), faults, bool(zone), offsets)


class Date(_Temporal):
    """A day, such as `2026-03-04`, `04.03.2026` or `4 Mar 2026`, or as `format` says. A time must be midnight."""

    key = "date"
    keys = ("format",)
    arrow = pa.date32()

    def _settle(self, moments: Moments) -> tuple[Ints, Ints]:
        days = moments.seconds // DAY
        has_time = (days * DAY != moments.seconds) | (moments.nanos != 0)
        faults = _adding(moments.faults, has_time, Fault.HAS_TIME)
        return days, _adding(faults, moments.seconds > LAST, Fault.OUT_OF_RANGE)


class Timestamp(_Temporal):
    """A date and time, to the microsecond. A value with an offset is converted to the `timezone`, or else to UTC."""

    key = "timestamp"
    keys = ("format", "timezone", "scale")

    def __init__(self, column: "ColumnSpec") -> None:
        super().__init__(column)
        if column.scale not in (None, 6, 9):
            raise Invalid("a timestamp has 6 or 9 digits after the second", "scale")
        with within("timezone"):
            self.zone = None if column.timezone is None else known_zone(column.timezone)
        instants = self.formats and all(f in EPOCHS or re.search("%:?[zZ]", f) for f in self.formats)
        self.arrow = pa.timestamp("ns" if column.scale == 9 else "us", self.zone or ("UTC" if instants else None))

    def _settle(self, moments: Moments) -> tuple[Ints, Ints]:
        faults, offsets = moments.faults, moments.offsets
        if self.zone and not moments.zoned.all():
            local, unclear = local_offsets(np.where(faults, 0, moments.seconds), self.zone)
            offsets = np.where(moments.zoned, offsets, local)
            faults = _adding(faults, unclear & ~moments.zoned, Fault.CLOCK_CHANGE)
        seconds = moments.seconds - offsets if offsets.any() else moments.seconds
        per_second = PER_SECOND[self.arrow.unit]
        limit = (2**63 - 1) // per_second - 1
        faults = _adding(faults, (seconds < max(FIRST, -limit)) | (seconds > min(LAST, limit)), Fault.OUT_OF_RANGE)
        ticks, lost = np.divmod(moments.nanos, NANOS // per_second)
        return seconds * np.int64(per_second) + ticks, _adding(faults, lost != 0, Fault.TOO_FINE)


def _adding(faults: Ints, where: np.ndarray, fault: Fault) -> Ints:
    return np.where(where & (faults == Fault.NONE), fault, faults) if where.any() else faults
