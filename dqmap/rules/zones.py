"""Time zones, by the standard library's database."""

import re
from bisect import bisect_left
from datetime import datetime, timedelta, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pyarrow as pa

from dqmap.arrays import Flags, Ints
from dqmap.config import Invalid
from dqmap.errors import suggest
from dqmap.rules.moments import DAY, FIRST, LAST

_SPAN = 2 * DAY  # no zone changes its clocks twice within this


def known_zone(name: str) -> str:
    try:
        _zone(name)
    except (LookupError, ValueError, OSError):
        hint = suggest(name, available_timezones())
        hint = (
            hint if hint.startswith("did") else "expected a name such as Europe/Berlin or UTC, or an offset as +05:30"
        )
        raise Invalid(f"unknown time zone '{name}'; {hint}") from None
    return name


def local_offsets(seconds: Ints, zone: str) -> tuple[Ints, Flags]:
    """The offset from UTC of each local time, and whether a clock change skips or repeats it."""
    spans = pa.array(seconds // _SPAN).dictionary_encode()
    table = np.array([_changes(zone, span) for span in spans.dictionary.to_pylist()])
    before, start, end, after = (column.take(spans.indices.to_numpy()) for column in table.T)
    return np.where(seconds < start, before, after), (seconds >= start) & (seconds < end)


def _zone(name: str) -> tzinfo:
    if re.fullmatch(r"[-+]\d\d:\d\d", name):
        return datetime.strptime(name, "%z").tzinfo  # type: ignore[return-value]
    return ZoneInfo(name)


@lru_cache(maxsize=1 << 16)
def _changes(name: str, span: int) -> tuple[int, int, int, int]:
    """The offset at the start of a span of local time, the `[start, end)` that is unclear, and the offset after it."""
    zone, first = _zone(name), span * _SPAN
    seconds = range(first, first + _SPAN)

    def offset(second: int, fold: int) -> timedelta:
        local = datetime(1970, 1, 1) + timedelta(seconds=min(max(second, FIRST), LAST))
        return local.replace(tzinfo=zone, fold=fold).utcoffset() or timedelta()

    # Within a change, fold 0 gives the offset before it and fold 1 the offset after it.
    before, after = offset(seconds[0], 0), offset(seconds[-1], 1)
    start = end = 0
    if before != after:
        start = bisect_left(seconds, True, key=lambda second: offset(second, 1) == after)
        end = bisect_left(seconds, True, key=lambda second: offset(second, 0) == after)
    return int(before.total_seconds()), first + start, first + end, int(after.total_seconds())
