"""How a gate's bounds are written and its value is shown: as numbers, durations or moments."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from fractions import Fraction
from zoneinfo import ZoneInfo

from dqmap.config import Invalid
from dqmap.runtime.statistics import Statistic

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


class Scale:
    def read(self, text: str) -> Fraction:
        if not re.fullmatch(r"[+-]?(\d+(_\d+)*\.?\d*|\.\d+)(e[+-]?\d{1,2})?", text.strip(), re.IGNORECASE):
            raise Invalid(f"'{text}' is not a number or a percentage; write it as 1500, 2.5 or 0.1%")
        return Fraction(text)

    def show(self, value: Fraction) -> str:
        return f"{value.numerator:,}" if value.denominator == 1 else f"{float(value):,.10g}"


class Duration(Scale):
    """In seconds."""

    def read(self, text: str) -> Fraction:
        written = re.fullmatch(
            r"(-?\d+(?:\.\d+)?) ?(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?|w(?:eeks?)?|)", text
        )
        if not written:
            raise Invalid(f"'{text}' is not a duration; write it as 90s, 30m, 36h, 2d or 1w")
        return Fraction(written[1]) * _SECONDS[written[2][:1] or "s"]

    def show(self, value: Fraction) -> str:
        unit = next((unit for unit in "dhm" if abs(value) >= 2 * _SECONDS[unit]), "s")
        return f"{float(value / _SECONDS[unit]):,.1f}{unit}"


class Moment(Scale):
    """In seconds since 1970."""

    def __init__(self, zone: tzinfo) -> None:
        self.zone = zone

    def read(self, text: str) -> Fraction:
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            raise Invalid(f"'{text}' is not a date or time; write it as 2026-03-04 or 2026-03-04 18:30") from None
        return Fraction((moment.replace(tzinfo=moment.tzinfo or self.zone) - _EPOCH) // _MICROSECOND, 10**6)

    def show(self, value: Fraction) -> str:
        moment = (_EPOCH + int(value * 10**6) * _MICROSECOND).astimezone(self.zone)
        return moment.replace(tzinfo=None).isoformat(" ").removesuffix(" 00:00:00")


def scale_for(statistic: Statistic) -> Scale:
    if statistic.function == "age":
        return Duration()
    if not statistic.is_moment:
        return Scale()
    zone = getattr(statistic.type, "tz", None) or "+00:00"
    return Moment(datetime.strptime(zone, "%z").tzinfo or UTC if zone[0] in "+-" else ZoneInfo(zone))
