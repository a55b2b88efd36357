"""Expectations about each row. A function has the name and arguments of its expectation, less `expect_`."""

import re
from collections.abc import Sequence
from itertools import combinations
from typing import Any

from dqmap.config import Invalid
from dqmap.interop.draft import is_anchored, search_pattern, sql_name, sql_value
from dqmap.interop.gx.builder import TEXT, Builder, membership

_TYPE_NAMES = {
    "int": r"u?int(\d+|eger)?(d?type)?|(big|small|tiny|medium|byte)int(eger)?|(long|short|byte)(type)?",
    "float": r"(float\d*|double([ _]precision)?|real|decimal|numeric|number)(d?type)?",
    "bool": r"bool(ean|_)?(d?type)?",
    "date": r"date(type)?",
    "timestamp": r"datetime(64|2|tzdtype)?|timestamp(_?[nl]?tz)?(type)?",
    TEXT: r"str(ing|_)?(d?type)?|object_?|o|unicode|n?text|n?(var)?char2?|character( varying)?",
}
_SKIPS = {
    "both_values_are_missing": " or ",
    "all_values_are_missing": " or ",
    "either_value_is_missing": " and ",
    "any_value_is_missing": " and ",
    "neither": "",
    "never": "",
}


def column_values_to_be_null(b: Builder, column: str) -> None:
    b.rows([column], f"{sql_name(b.column(column))} is null")


def column_values_to_not_be_null(b: Builder, column: str) -> None:
    keys = b.draft.column(column)
    if b.where or b.level or "required" in keys:
        b.rows([column], f"{sql_name(column)} is not null")
    else:
        keys.update(required=True, on_fail=keys.pop("on_fail", "warn"))
        b.limit([f"{column}.required"], None)


def column_values_to_be_between(
    b: Builder,
    column: str,
    min_value: Any = None,
    max_value: Any = None,
    strict_min: bool = False,
    strict_max: bool = False,
) -> None:
    column, (low, high) = b.like(column, [min_value, max_value], ordered=True)
    native = {"gt" if strict_min else "min": low, "lt" if strict_max else "max": high}
    is_typed = b.draft.column(column).get("type") in ("int", "float", "timestamp")
    sql = _within(sql_name(column), low, high, strict_min, strict_max)
    b.values(column, sql, {key: value for key, value in native.items() if value is not None} if is_typed else None)


def column_value_lengths_to_be_between(
    b: Builder,
    column: str,
    min_value: Any = None,
    max_value: Any = None,
    strict_min: bool = False,
    strict_max: bool = False,
) -> None:
    low = None if min_value is None else int(min_value) + bool(strict_min)
    high = None if max_value is None else int(max_value) - bool(strict_max)
    native = {key: value for key, value in (("min_length", low), ("max_length", high)) if value is not None}
    sql = _within(f"length({sql_name(b.column(column, TEXT))})", low, high)
    b.values(column, sql, native if (high or 0) >= max(low or 0, 0) or high is None else None)


def column_value_lengths_to_equal(b: Builder, column: str, value: Any) -> None:
    column_value_lengths_to_be_between(b, column, value, value)


def column_values_to_be_in_set(b: Builder, column: str, value_set: list[Any]) -> None:
    column, values = _members(b, column, value_set)
    b.values(column, membership(column, values), {"in": values} if values else None)


def column_values_to_not_be_in_set(b: Builder, column: str, value_set: list[Any]) -> None:
    column, values = _members(b, column, value_set)
    b.values(column, f"not {membership(column, values)}", {"not_in": values} if values else None)


def column_values_to_match_regex(b: Builder, column: str, regex: str = "(?s).*") -> None:
    native = {"pattern": search_pattern(regex)} if is_anchored(regex) else None
    b.values(column, _searches(b, column, [regex], "any"), native)


def column_values_to_not_match_regex(b: Builder, column: str, regex: str) -> None:
    column_values_to_not_match_regex_list(b, column, [regex])


def column_values_to_match_regex_list(b: Builder, column: str, regex_list: list[str], match_on: str = "any") -> None:
    b.values(column, _searches(b, column, regex_list, match_on))


def column_values_to_not_match_regex_list(b: Builder, column: str, regex_list: list[str]) -> None:
    b.values(column, f"not ({_searches(b, column, regex_list, 'any')})")


def column_values_to_match_like_pattern(b: Builder, column: str, like_pattern: str, escape: str | None = None) -> None:
    b.values(column, _likes(b, column, [like_pattern], "any", escape))


def column_values_to_not_match_like_pattern(
    b: Builder, column: str, like_pattern: str, escape: str | None = None
) -> None:
    column_values_to_not_match_like_pattern_list(b, column, [like_pattern], escape)


def column_values_to_match_like_pattern_list(
    b: Builder, column: str, like_pattern_list: list[str], match_on: str = "any", escape: str | None = None
) -> None:
    b.values(column, _likes(b, column, like_pattern_list, match_on, escape))


def column_values_to_not_match_like_pattern_list(
    b: Builder, column: str, like_pattern_list: list[str], escape: str | None = None
) -> None:
    b.values(column, f"not ({_likes(b, column, like_pattern_list, 'any', escape)})")


def column_values_to_match_strftime_format(b: Builder, column: str, strftime_format: str) -> None:
    if unknown := set(re.findall("%(.?)", strftime_format)) - set("aAbBdfHIjmMpSyYz%"):
        raise Invalid(f"%{min(unknown)} in its format is read differently here")
    name = sql_name(b.column(column, TEXT))
    # DuckDB is more lenient than Python about spaces, words such as `epoch` and short years.
    parsed = f"try_strptime({name}, {sql_value(strftime_format)})"
    require = f"coalesce(year({parsed}), 0) >= 1000 and {name} = trim({name}) and lower({name}) <> 'epoch'"
    b.rows([column], require, f"{name} is not null")


def column_values_to_be_json_parseable(b: Builder, column: str) -> None:
    b.values(column, f"json_valid({sql_name(b.column(column, TEXT))})")


def column_values_to_be_of_type(b: Builder, column: str, type_: str) -> None:
    column_values_to_be_in_type_list(b, column, [type_])


def column_values_to_be_in_type_list(b: Builder, column: str, type_list: list[str]) -> None:
    names = [re.sub(r"[(\[].*", "", name).strip() for name in type_list]
    kinds = {kind for kind, pattern in _TYPE_NAMES.items() for name in names if re.fullmatch(pattern, name, re.I)}
    kinds -= {"int"} if "float" in kinds else set()
    kinds -= {"date"} if "timestamp" in kinds else set()
    if TEXT in kinds:
        b.column(column)
    elif len(kinds) != 1 or b.where:
        raise Invalid("a column has one of the types text, int, float, bool, date and timestamp, in all its rows")
    else:
        column = b.column(column, kinds.pop(), must_fit=False)
        b.limit([f"{column}.type"], [f"count({column})", f"{column}.type"])


def column_type_to_be(b: Builder, column: str, type_: str) -> None:
    column_values_to_be_in_type_list(b, column, [type_])


def column_values_to_be_unique(b: Builder, column: str) -> None:
    if b.where or "unique" in b.draft.column(column):
        _unique(b, [column], sql_name(b.column(column)), f"{sql_name(column)} is not null")
    else:
        keys = b.draft.column(column)
        keys.update(unique=True, on_fail=keys.pop("on_fail", "warn"))
        _limit_repeats(b, column)


def compound_columns_to_be_unique(
    b: Builder, column_list: list[str], ignore_row_if: str = "all_values_are_missing"
) -> None:
    names = ", ".join(sql_name(b.column(column)) for column in column_list)
    _unique(b, column_list, f"json_array({names})::varchar", _present(column_list, ignore_row_if))


def column_pair_values_to_be_equal(
    b: Builder, column_A: str, column_B: str, ignore_row_if: str = "both_values_are_missing"
) -> None:
    _across(b, [column_A, column_B], b.compared(column_A, "=", column_B), ignore_row_if)


def column_pair_values_a_to_be_greater_than_b(
    b: Builder, column_A: str, column_B: str, or_equal: bool = False, ignore_row_if: str = "both_values_are_missing"
) -> None:
    _across(b, [column_A, column_B], b.compared(column_A, ">=" if or_equal else ">", column_B), ignore_row_if)


def column_pair_values_to_be_in_set(
    b: Builder,
    column_A: str,
    column_B: str,
    value_pairs_set: list[list[Any]],
    ignore_row_if: str = "both_values_are_missing",
) -> None:
    sides = []
    for column, given in zip((column_A, column_B), zip(*value_pairs_set, strict=True), strict=True):
        column, values = b.like(column, given)
        sides.append([f"{sql_name(column)} {'is null' if v is None else '= ' + sql_value(v)}" for v in values])
    _across(b, [column_A, column_B], " or ".join(map(" and ".join, zip(*sides, strict=True))), ignore_row_if)


def multicolumn_sum_to_equal(
    b: Builder, column_list: list[str], sum_total: float, ignore_row_if: str = "all_values_are_missing"
) -> None:
    total = " + ".join(sql_name(b.column(column, "float")) for column in column_list)
    _across(b, column_list, f"{total} = {sql_value(float(sum_total))}", ignore_row_if)


def multicolumn_values_to_be_equal(
    b: Builder, column_list: list[str], ignore_row_if: str = "all_values_are_missing"
) -> None:
    same = [_same(b, column_list[0], other) for other in column_list[1:]]
    b.rows(column_list, " and ".join(same), _present(column_list, ignore_row_if))


def select_column_values_to_be_unique_within_record(
    b: Builder, column_list: list[str], ignore_row_if: str = "all_values_are_missing"
) -> None:
    differ = [f"not {_same(b, *pair)}" for pair in combinations(column_list, 2)]
    b.rows(column_list, " and ".join(differ), _present(column_list, ignore_row_if))


def _within(value: str, low: Any, high: Any, strict_min: bool = False, strict_max: bool = False) -> str:
    ends = (">" if strict_min else ">=", low), ("<" if strict_max else "<=", high)
    return " and ".join(f"{value} {sign} {sql_value(end)}" for sign, end in ends if end is not None) or "true"


def _members(b: Builder, column: str, value_set: Sequence[Any]) -> tuple[str, list[Any]]:
    if not isinstance(value_set, list):
        raise Invalid("its `value_set` is not a list")
    if not (given := [value for value in value_set if value is not None]):
        return b.column(column), []
    column, values = b.like(column, given)
    is_int = b.draft.column(column).get("type") == "int"
    return column, [value for value in dict.fromkeys(values) if not (is_int and isinstance(value, float))]


def _searches(b: Builder, column: str, regexes: Sequence[str], match_on: str) -> str:
    patterns = [sql_value(search_pattern(regex)) for regex in regexes]
    return _joined([f"regexp_matches({sql_name(b.column(column, TEXT))}, {one})" for one in patterns], match_on)


def _likes(b: Builder, column: str, patterns: Sequence[str], match_on: str, escape: str | None) -> str:
    name, ending = sql_name(b.column(column, TEXT)), f" escape {sql_value(escape)}" if escape else ""
    return _joined([f"{name} like {sql_value(pattern)}{ending}" for pattern in patterns], match_on)


def _joined(tests: list[str], match_on: str) -> str:
    if not tests or match_on not in ("any", "all"):
        raise Invalid("it needs one or more patterns, and a `match_on` of any or all")
    return (" or " if match_on == "any" else " and ").join(tests)


def _present(columns: Sequence[str], ignore_row_if: str) -> str | None:
    if ignore_row_if not in _SKIPS:
        raise Invalid(f"`ignore_row_if` cannot be {ignore_row_if}")
    tests = _SKIPS[ignore_row_if].join(f"{sql_name(column)} is not null" for column in columns)
    return f"({tests})" if _SKIPS[ignore_row_if] else None


def _across(b: Builder, columns: Sequence[str], test: str, ignore_row_if: str) -> None:
    """A row that is not skipped fails on a null."""
    b.rows(columns, f"coalesce({test}, false)", _present(columns, ignore_row_if))


def _same(b: Builder, left: str, right: str) -> str:
    return f"coalesce({b.compared(left, '=', right)}, {sql_name(left)} is null and {sql_name(right)} is null)"


def _unique(b: Builder, columns: Sequence[str], sql: str, among: str | None) -> None:
    keys = {"unique": True, "on_fail": "warn", **({} if b.allowed else {"drop": True})}
    _limit_repeats(b, b.derived("_".join(columns[:2]), sql, among, **keys))


def _limit_repeats(b: Builder, column: str) -> None:
    # Great Expectations counts the first copy too. Half its limit is the same for pairs, and never looser.
    note = "half of what `mostly` allows, since only the later copies count here" if b.allowed else ""
    b.allowed /= 2
    b.limit([f"{column}.unique"], f"count({column})", note)
