"""Statistics of the clean rows. Tasks return exact states, so the split size never shows in a result."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from fractions import Fraction
from functools import partial, reduce
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqmap.arrays import is_number
from dqmap.config import Invalid
from dqmap.errors import suggest
from dqmap.runtime.attempt import Attempt
from dqmap.runtime.driver import Driver
from dqmap.runtime.exact import as_numbers, exact_sums, ranked, scale_of
from dqmap.runtime.shuffle import KeyShare, KeyWriter, Shuffled, key_shares
from dqmap.runtime.spill import Spill, SpillWriter
from dqmap.storage import Location

COUNTS = ("count", "nulls", "distinct")
_SUMS = ("sum", "mean", "stddev")
_EXTREMES = ("min", "max", "age")
_FUNCTIONS = (*COUNTS, *_SUMS, *_EXTREMES, "median", "p95", "quantile")


@dataclass(frozen=True)
class Statistic:
    name: str  # as the gate spells it
    function: str
    column: str
    type: pa.DataType
    share: Fraction = Fraction()  # of a quantile

    @classmethod
    def parse(cls, name: str, schema: pa.Schema) -> "Statistic | None":
        """None if `name` is not of the form function(column)."""
        if not (call := re.fullmatch(r"(\w+)\((.*)\)", name)):
            return None
        function, column, share = call[1], call[2].strip(), Fraction(1, 2)
        if percentile := re.fullmatch(r"p(\d\d?|100)", function):
            function, share = "quantile", Fraction(int(percentile[1]), 100)
        elif function == "quantile":
            if not (given := re.fullmatch(r"(.*?)\s*,\s*(0?\.\d+|[01](?:\.0*)?)", column)):
                raise Invalid("write a quantile as p95(column), or in quotes as 'quantile(column, 0.95)'")
            column, share = given[1], Fraction(given[2])
        elif function not in _FUNCTIONS:
            raise Invalid(f"unknown statistic '{function}'; {suggest(function, _FUNCTIONS)}")
        if column not in schema.names:
            hint = suggest(column, schema.names) if schema.names else "a statistic needs a declared column"
            raise Invalid(f"unknown column '{column}'; {hint}")
        statistic = cls(
            name, "quantile" if function == "median" else function, column, schema.field(column).type, share
        )
        statistic._check_type()
        return statistic

    @property
    def is_moment(self) -> bool:
        """Whether its value is a date or time, held as seconds since 1970."""
        return pa.types.is_temporal(self.type) and self.function in ("min", "max", "quantile")

    def _check_type(self) -> None:
        is_time = pa.types.is_date(self.type) or pa.types.is_timestamp(self.type)
        if self.function == "age" and not is_time:
            raise Invalid(f"{self.name} needs a column of type date or timestamp")
        if self.function in _SUMS and not (is_number(self.type) or pa.types.is_boolean(self.type)):
            raise Invalid(f"{self.name} needs a column of numbers; give it a `type`")
        if self.function not in (*COUNTS, *_SUMS) and not (is_time or is_number(self.type)):
            raise Invalid(f"{self.name} needs a column of numbers, dates or timestamps; give it a `type`")


@dataclass(frozen=True)
class Summary:
    """Of one column. Adding summaries is associative and commutative."""

    count: int = 0
    nulls: int = 0
    low: Fraction | None = None
    high: Fraction | None = None
    total: Fraction = Fraction()
    squares: Fraction = Fraction()

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(
            self.count + other.count,
            self.nulls + other.nulls,
            min((low for low in (self.low, other.low) if low is not None), default=None),
            max((high for high in (self.high, other.high) if high is not None), default=None),
            self.total + other.total,
            self.squares + other.squares,
        )


@dataclass
class Observed:
    """One task's states, by column."""

    summaries: dict[str, Summary] = field(default_factory=dict)
    keys: dict[str, Shuffled] = field(default_factory=dict)
    values: dict[str, Spill] = field(default_factory=dict)


class Observer:
    def __init__(self, statistics: Sequence[Statistic], stem: Location, partitions: int) -> None:
        self.functions: dict[str, set[str]] = {}
        for statistic in statistics:
            self.functions.setdefault(statistic.column, set()).add(statistic.function)
        self.summaries = dict.fromkeys(self.functions, Summary())
        self.keys, self.values = dict[str, KeyWriter](), dict[str, SpillWriter]()
        for place, (column, functions) in enumerate(self.functions.items()):
            if "distinct" in functions:
                self.keys[column] = KeyWriter(stem.with_suffix(f".distinct{place}"), partitions)
            if "quantile" in functions:
                self.values[column] = SpillWriter(stem.with_suffix(f".values{place}"))

    def observe(self, batch: pa.RecordBatch) -> None:
        for column, functions in self.functions.items():
            values = batch[column].drop_null()
            self.summaries[column] += Summary(len(values), len(batch) - len(values))
            if not len(values) or functions <= {"count", "nulls"}:
                continue
            if column in self.keys:
                self.keys[column].add(np.zeros(len(distinct := values.unique()), np.int64), [distinct])
            if column in self.values:
                self.values[column].write(pa.record_batch({"value": as_numbers(values)}))
            if functions.intersection(_EXTREMES):
                low, high = (Fraction(end.as_py()) for end in pc.min_max(as_numbers(values)).values())
                self.summaries[column] += Summary(low=low, high=high)
            if functions.intersection(_SUMS):
                total, squares = exact_sums(as_numbers(values))
                self.summaries[column] += Summary(total=total, squares=squares)

    def close(self) -> Observed:
        keys = {column: writer.close() for column, writer in self.keys.items()}
        return Observed(self.summaries, keys, {column: writer.close() for column, writer in self.values.items()})


def merged_value(statistic: Statistic, observed: Sequence[Observed], driver: Driver) -> Fraction | None:
    """None if there are too few values to give one."""
    column, function = statistic.column, statistic.function
    summary = reduce(Summary.__add__, (one.summaries[column] for one in observed), Summary())
    count = summary.count
    if function == "distinct":
        shares = key_shares([one.keys[column] for one in observed])
        return Fraction(sum(driver.run_all("distinct", [partial(_count_distinct, share) for share in shares])))
    if function in COUNTS:
        return Fraction(count if function == "count" else summary.nulls)
    if function != "sum" and count < (2 if function == "stddev" else 1):
        return None
    if function == "quantile":
        spills = [one.values[column] for one in observed]
        [value] = driver.run_all("quantile", [partial(_quantile, spills, count, statistic.share)])
    elif function == "stddev":
        variance = (summary.squares - summary.total**2 / count) / (count - 1)
        value = Fraction(math.isqrt(variance.numerator * variance.denominator * 10**60), variance.denominator * 10**30)
    elif function in _SUMS:
        value = summary.total / (count if function == "mean" else 1)
    else:
        value = (summary.low if function == "min" else summary.high) or Fraction()
    value *= scale_of(statistic.type)
    if function == "age":
        return _now_for(statistic.type) - value
    if pa.types.is_floating(statistic.type) and abs(value) < 1e308:
        return Fraction(repr(float(value)))  # so that the float 0.1 meets `max: 0.1`
    return value


def _now_for(type: pa.DataType) -> Fraction:
    """Dates, and times with no zone, are on this machine's clock."""
    now = datetime.now(UTC) if getattr(type, "tz", None) else datetime.now().replace(tzinfo=UTC)
    return Fraction(int(now.timestamp()))


def _count_distinct(share: KeyShare, attempt: Attempt) -> int:
    return sum(count - len(later) for count, later, _ in share.repeats(attempt))


def _quantile(spills: Sequence[Spill], count: int, share: Fraction, attempt: Attempt) -> Fraction:
    """Interpolates between the two nearest values."""

    def chunks() -> Iterator[pa.Array]:
        for batch in chain.from_iterable(spills):
            attempt.beat()
            yield batch.column(0)

    rank, beyond = divmod((count - 1) * share, 1)
    below = Fraction(ranked(chunks, count, int(rank)))
    return below + beyond * (Fraction(ranked(chunks, count, int(rank) + 1)) - below) if beyond else below
