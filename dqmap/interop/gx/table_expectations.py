"""Expectations about a whole column or table. A function has the name and arguments of its expectation."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import zip_longest
from typing import Any, NamedTuple

from dqmap.config import Invalid
from dqmap.interop.draft import Keys, bound
from dqmap.interop.gx.builder import Builder, kind_of, membership
from dqmap.interop.gx.row_expectations import column_values_to_be_in_set


class _Range(NamedTuple):
    min_value: Any = None
    max_value: Any = None
    strict_min: bool = False
    strict_max: bool = False

    def bounds(self, *, whole: bool = False, of: str | None = None) -> Keys:
        bounds = {"of": of} if of else {}
        for key, value, beyond in (
            ("max", self.max_value, -self.strict_max),
            ("min", self.min_value, +self.strict_min),
        ):
            if kind_of([value], ordered=True) == "timestamp":
                moment = datetime.fromisoformat(value) + timedelta(microseconds=beyond)
                bounds = {key: moment.isoformat().removesuffix("T00:00:00"), **bounds}
            elif value is not None:
                number = Decimal(str(value)) * (100 if of else 1)
                bounds = {key: bound(number, beyond=beyond, percent=bool(of), whole=whole), **bounds}
        return bounds


def _range(given: Keys) -> _Range:
    if unknown := given.keys() - set(_Range._fields):
        raise Invalid(f"its argument `{min(unknown)}` has no equivalent")
    return _Range(**given)


def _statistic(b: Builder, function: str, column: str, limits: _Range, share: str = "") -> None:
    if kind_of(limits[:2], ordered=True) == "timestamp" and function in ("min", "max", "median", "quantile"):
        column, _ = b.like(column, limits[:2], ordered=True)
    else:
        column = b.column(column, "float")
    b.gate(f"{function}({b.derived(column)}{share})", limits.bounds())
    b.draft.allow_empty = False  # no rows, no value


def column_min_to_be_between(b: Builder, column: str, **limits: Any) -> None:
    _statistic(b, "min", column, _range(limits))


def column_max_to_be_between(b: Builder, column: str, **limits: Any) -> None:
    _statistic(b, "max", column, _range(limits))


def column_mean_to_be_between(b: Builder, column: str, **limits: Any) -> None:
    _statistic(b, "mean", column, _range(limits))


def column_median_to_be_between(b: Builder, column: str, **limits: Any) -> None:
    _statistic(b, "median", column, _range(limits))


def column_stdev_to_be_between(b: Builder, column: str, **limits: Any) -> None:
    _statistic(b, "stddev", column, _range(limits))


def column_sum_to_be_between(b: Builder, column: str, **limits: Any) -> None:
    b.gate(f"sum({b.derived(b.column(column, 'float'))})", _range(limits).bounds())


def column_quantile_values_to_be_between(
    b: Builder, column: str, quantile_ranges: Keys, allow_relative_error: Any = False
) -> None:
    """The quantile is exact, whatever error is allowed."""
    pairs = zip(quantile_ranges["quantiles"], quantile_ranges["value_ranges"], strict=True)
    for share, (low, high) in list(pairs):
        _statistic(b, "quantile", column, _Range(low, high), f", {bound(share)}")


def column_unique_value_count_to_be_between(b: Builder, column: str, **limits: Any) -> None:
    b.gate(f"distinct({b.derived(b.column(column))})", _range(limits).bounds(whole=True))


def column_proportion_of_unique_values_to_be_between(b: Builder, column: str, **limits: Any) -> None:
    column = b.derived(b.column(column))
    _proportion(b, f"distinct({column})", f"count({column})", _range(limits))


def column_proportion_of_non_null_values_to_be_between(b: Builder, column: str, **limits: Any) -> None:
    _proportion(b, f"count({b.derived(b.column(column))})", b.row_count(), _range(limits))


def _proportion(b: Builder, part: str, whole: str, limits: _Range) -> None:
    b.gate(part, limits.bounds(of=whole))
    if limits.min_value or (limits.strict_min and limits.min_value == 0):
        b.gate(part, {"min": 1}, "a share of nothing is 0")


def column_distinct_values_to_be_in_set(b: Builder, column: str, value_set: list[Any]) -> None:
    column_values_to_be_in_set(b, column, value_set)


def column_distinct_values_to_contain_set(b: Builder, column: str, value_set: list[Any]) -> None:
    if wanted := [value for value in value_set if value is not None]:
        column, values = b.like(column, wanted)
        b.gate(f"distinct({b.derived(column, among=membership(column, values))})", {"min": len(set(values))})


def column_distinct_values_to_equal_set(b: Builder, column: str, value_set: list[Any]) -> None:
    column_distinct_values_to_be_in_set(b, column, value_set)
    column_distinct_values_to_contain_set(b, column, value_set)


def table_row_count_to_be_between(b: Builder, **limits: Any) -> None:
    b.gate(b.row_count(), _range(limits).bounds(whole=True))


def table_row_count_to_equal(b: Builder, value: int) -> None:
    table_row_count_to_be_between(b, min_value=value, max_value=value)


def column_to_exist(b: Builder, column: str, column_index: int | None = None) -> None:
    if column_index is not None:
        if not 0 <= column_index < 20_000:
            raise Invalid("its `column_index` is out of range")
        _order(b, [*[""] * column_index, column])
    b.column(column)


def table_columns_to_match_ordered_list(b: Builder, column_list: list[str | None]) -> None:
    _order(b, [name or "" for name in column_list])
    table_column_count_to_equal(b, len(column_list))


def table_columns_to_match_set(b: Builder, column_set: list[str], exact_match: bool = True) -> None:
    for column in column_set:
        b.column(column)
    if exact_match:
        table_column_count_to_equal(b, len(set(column_set)))


def table_column_count_to_be_between(b: Builder, min_value: int | None = None, max_value: int | None = None) -> None:
    for key, value, tighter in (("min_columns", min_value, max), ("max_columns", max_value, min)):
        if value is not None:
            b.draft.layout[key] = tighter(int(value), b.draft.layout.get(key, int(value)))


def table_column_count_to_equal(b: Builder, value: int) -> None:
    table_column_count_to_be_between(b, value, value)


def _order(b: Builder, names: Sequence[str]) -> None:
    pairs = list(zip_longest(b.draft.layout.get("order", []), names, fillvalue=""))
    if any(earlier and name and earlier != name for earlier, name in pairs):
        raise Invalid("another expectation puts a different column in the same place")
    b.draft.layout["order"] = [b.column(earlier or name) if earlier or name else "" for earlier, name in pairs]
