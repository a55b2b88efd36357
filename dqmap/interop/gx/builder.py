"""What the translation of one expectation can ask for.

Great Expectations removes no row, and its aggregates are of all rows. So every check here keeps its row, and a gate
on its count gives the verdict.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any

from dqmap.config import Invalid
from dqmap.interop.draft import Draft, Keys, bound, sql_name, sql_value
from dqmap.interop.gx.conditions import Condition, parse_condition

TEXT = "string"
_NARROWER = {"float": "int", "timestamp": "date"}
_SQL_OPERATORS = {"==": "=", "!=": "<>", "<": "<", "<=": "<=", ">": ">", ">=": ">="}


def kind_of(values: Iterable[Any], *, ordered: bool = False) -> str:
    """The type that a column must have to be compared with `values`."""
    given = [value for value in values if value is not None]
    if given and all(isinstance(value, bool) for value in given):
        return "bool"
    if given and all(isinstance(value, int | float) for value in given):
        return "float"
    return "timestamp" if ordered and given and all(map(_moment, given)) else TEXT


def _moment(value: Any) -> datetime | None:
    is_iso = isinstance(value, str) and re.match(r"\d{4}-\d\d-\d\d($|[T ]\d)", value)
    return datetime.fromisoformat(value) if is_iso else None


class Builder:
    """`kinds` and `zoned` are what an earlier pass over the suite found each column to be used as."""

    def __init__(self, draft: Draft, kinds: Mapping[str, set[str]], zoned: Iterable[str] = ()) -> None:
        self.draft, self.known = draft, kinds
        self.kinds: dict[str, set[str]] = {}
        self.zoned = set(zoned)
        self.typed: dict[tuple[str, str], str] = {}  # the column that holds another as a type
        self.type_levels: dict[str, Keys] = {}
        self.begin("", "critical", 1, None)

    def begin(self, name: str, severity: str, mostly: Any, condition: Any) -> None:
        """Starts on an expectation."""
        self.name, self.level = name, {} if severity == "critical" else {"level": "warn"}
        self.allowed = 100 * (1 - Decimal(str(mostly)))
        if not 0 <= self.allowed <= 100:
            raise Invalid("`mostly` must be from 0 to 1")
        self.where = self._sql(condition) if condition else None

    def column(self, name: str, kind: str | None = None, *, must_fit: bool = True) -> str:
        """The column that holds `name` as `kind`: itself, or a computed twin if the suite uses it as several kinds."""
        self.draft.column(name)
        if kind is None:
            return name
        self.kinds.setdefault(name, set()).add(kind)
        kinds = self.known.get(name, set()) | {kind}
        kinds = {one for one in kinds if _NARROWER.get(one) not in kinds}
        kind = kind if kind in kinds else _NARROWER.get(kind, kind)
        if kind == TEXT:
            return name
        if (name, kind) not in self.typed:
            own = self.typed[name, kind] = name if len(kinds) == 1 else self.draft.fresh(name, kind, upper=False)
            zone = {"timezone": "UTC"} if kind == "timestamp" and name in self.zoned else {}
            self.draft.columns[own] = {"type": kind, **zone, **self.draft.column(own), "on_fail": "warn"}
            if own != name:
                self.draft.compute[own] = sql_name(name)
        own = self.typed[name, kind]
        if must_fit and self.type_levels.get(own) != {}:
            self.type_levels[own] = self.level
        return own

    def like(self, name: str, values: Sequence[Any], *, ordered: bool = False) -> tuple[str, list[Any]]:
        """The column to compare with `values`, and those as it would hold them."""
        kind = kind_of(values, ordered=ordered)
        if kind == "timestamp" and any((moment := _moment(value)) and moment.tzinfo for value in values):
            self.zoned.add(name)
        for value in values:
            sql_value("" if value is None else value)
        return self.column(name, kind), [
            value if value is None else str(value) if kind == TEXT else _tidy(value) for value in values
        ]

    def compared(self, left: str, operator: str, right: str) -> str:
        """SQL that compares two columns; null if either is."""
        kinds = (self.known.get(left, set()) | self.known.get(right, set())) - {TEXT}
        if kinds:
            kind = min(next((wide for wide in _NARROWER if _NARROWER[wide] == one), one) for one in kinds)
            return f"{sql_name(self.column(left, kind))} {operator} {sql_name(self.column(right, kind))}"
        a, b = sql_name(self.column(left, TEXT)), sql_name(self.column(right, TEXT))
        return f"coalesce(try_cast({a} as double) {operator} try_cast({b} as double), {a} {operator} {b})"

    def values(self, column: str, require: str, native: Keys | None = None) -> None:
        """Judges the values that are not null. `native` are column keys that mean `require`."""
        keys = self.draft.column(column)
        if native and not self.where and not keys.keys() & native.keys():
            keys.update(native)
            keys["on_fail"] = keys.pop("on_fail", "warn")
            self.limit([f"{column}.{key}" for key in native], f"count({column})")
        elif self.where:
            self.rows([column], require, f"{sql_name(column)} is not null")
        else:
            self.limit([self._check([column], require, None)], f"count({column})")

    def rows(self, columns: Sequence[str], require: str, among: str | None = None) -> None:
        """Judges the rows that meet `among` and the row condition."""
        name = self._check(columns, require, where := self.narrowed(among))
        if where and self.allowed:
            self.draft.checks[name]["counter"] = self.draft.fresh(name, "rows")
        self.limit([name], self.draft.checks[name].get("counter"))

    def row_count(self) -> str:
        """The metric for the rows that meet the row condition."""
        if not self.where:
            return "rows"
        name = self.draft.fresh(self.name)
        self.draft.checks[name] = {"require": "true", "where": self.where, "counter": self.draft.fresh(name, "rows")}
        return str(self.draft.checks[name]["counter"])

    def derived(self, column: str, sql: str | None = None, among: str | None = None, **keys: Any) -> str:
        """A column that holds `sql` where `among` and the row condition hold, and null elsewhere."""
        where = self.narrowed(among)
        if not where and not sql:
            return column
        sql = f"case when {where} then {sql or sql_name(column)} end" if where else str(sql)
        for name, text in self.draft.compute.items():
            if text == sql and not keys and name not in self.draft.columns:
                return name
        name = self.draft.fresh(column, "key" if keys else "where", upper=False)
        self.draft.compute[name] = sql
        if keys:
            self.draft.columns[name] = keys
        return name

    def narrowed(self, among: str | None) -> str | None:
        return " and ".join(filter(None, [self.where, among])) or None

    def limit(self, metrics: list[str], of: str | list[str] | None, note: str = "") -> None:
        share = {"max": bound(self.allowed, percent=True), **({"of": of} if of else {})}
        self.gate(metrics[0] if len(metrics) == 1 else metrics, share if self.allowed else {"max": 0}, note)

    def gate(self, metric: str | list[str], bounds: Keys, note: str = "") -> None:
        if bounds.keys() & {"min", "max"}:
            self.draft.gates.append(({"metric": metric, **bounds, **self.level}, note))

    def finish(self) -> None:
        first = dict.fromkeys(filter(None, self.draft.layout.get("order", ())), Keys())
        self.draft.columns = first | self.draft.columns
        for column, level in self.type_levels.items():
            if (gate := ({"metric": f"{column}.type", "max": 0, **level}, "")) not in self.draft.gates:
                self.draft.gates.append(gate)

    def _check(self, columns: Sequence[str], require: str, where: str | None) -> str:
        name = self.draft.fresh(*columns[:2], self.name)
        self.draft.checks[name] = {"require": require, **({"where": where} if where else {}), "on_fail": "warn"}
        return name

    def _sql(self, condition: Condition | str) -> str:
        """As in pandas, a null differs from every value."""
        if isinstance(condition, str):
            return self._sql(parse_condition(condition))
        match condition["type"]:
            case "pass_through":
                return self._sql(str(condition["pass_through_filter"]))
            case "and" | "or" as word:
                parts = [self._sql(part) for part in condition["conditions"]]
                return parts[0] if len(parts) == 1 else "(" + f" {word} ".join(parts) + ")"
            case "not":
                return f"not coalesce({self._sql(condition['condition'])}, false)"
            case "nullity":
                name = sql_name(self.column(condition["column"]["name"]))
                return f"{name} is null" if condition["is_null"] else f"{name} is not null"
            case "column_comparison":
                operator = _SQL_OPERATORS[condition["operator"]]
                return self.compared(condition["column"]["name"], operator, condition["other_column"]["name"])
            case "comparison":
                return self._comparison(condition["column"]["name"], condition["operator"], condition["parameter"])
        raise Invalid(f"its row condition is of the unknown type {condition['type']}")

    def _comparison(self, name: str, operator: str, value: Any) -> str:
        if operator in ("IN", "NOT_IN"):
            column, values = self.like(name, value)
            test = membership(column, values)
            return test if operator == "IN" else f"not coalesce({test}, false)"
        column, [value] = self.like(name, [value], ordered=operator not in ("==", "!="))
        sign = "is distinct from" if operator == "!=" else _SQL_OPERATORS[operator]
        return f"{sql_name(column)} {sign} {sql_value(value)}"


def membership(column: str, values: Sequence[Any]) -> str:
    """Null for a null, as with any other test."""
    name, listed = sql_name(column), [sql_value(value) for value in values if value is not None]
    return f"{name} in ({', '.join(listed)})" if listed else f"{name} <> {name}"


def _tidy(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value
