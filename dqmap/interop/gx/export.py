"""Rules, as a suite."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any

from dqmap.gates import Gate
from dqmap.interop.draft import Keys
from dqmap.rules.column import Column
from dqmap.rules.compiled import Rules
from dqmap.rules.model import CheckSpec

_TYPE_LISTS = {
    "int": ["int64", "int32", "Int64Dtype", "INTEGER", "BIGINT"],
    "float": ["float64", "float32", "int64", "FLOAT", "DOUBLE", "REAL", "NUMERIC"],
    "decimal": ["float64", "int64", "Decimal", "DECIMAL", "NUMERIC"],
    "bool": ["bool", "BooleanDtype", "BOOLEAN"],
}
_COLUMN_CHECKS = {
    "min": ("values_to_be_between", "min_value", {}),
    "max": ("values_to_be_between", "max_value", {}),
    "gt": ("values_to_be_between", "min_value", {"strict_min": True}),
    "lt": ("values_to_be_between", "max_value", {"strict_max": True}),
    "in": ("values_to_be_in_set", "value_set", {}),
    "not_in": ("values_to_not_be_in_set", "value_set", {}),
    "min_length": ("value_lengths_to_be_between", "min_value", {}),
    "max_length": ("value_lengths_to_be_between", "max_value", {}),
    "pattern": ("values_to_match_regex", "regex", {}),
}
_STATISTICS = {
    **{name: name for name in ("min", "max", "mean", "median", "sum")},
    "stddev": "stdev",
    "distinct": "unique_value_count",
}


@dataclass
class Expectation:
    type: str
    kwargs: Keys
    check: str | None = None  # the id of the check that it stands for
    gate: int | None = None  # or the place of the gate
    severity: str = "critical"

    def to_dict(self) -> Keys:
        return {"type": self.type, "kwargs": self.kwargs, "severity": self.severity, "meta": {}}


@dataclass
class Suite:
    name: str
    expectations: list[Expectation] = field(default_factory=list)
    omitted: list[str] = field(default_factory=list)

    def to_dict(self) -> Keys:
        expectations = [expectation.to_dict() for expectation in self.expectations]
        meta = {"dqmap": {"format_version": 1, "not_exported": self.omitted}}
        return {"name": self.name, "expectations": expectations, "meta": meta, "notes": None}


def to_suite(rules: Rules) -> Suite:
    """What Great Expectations cannot say is listed in `omitted`."""
    suite, program = Suite(Path(rules.name).stem), rules.program
    read = {column.name for column in program.inputs} - rules.spec.compute.keys()
    found = [one for column in rules.columns if column.name in read for one in _of_column(column)]
    for key in program.keys:
        if read.issuperset(key.columns):
            many = {"column_list": list(key.columns), "ignore_row_if": "any_value_is_missing"}
            one = Expectation("expect_column_values_to_be_unique", {"column": key.columns[0]}, key.id)
            found.append(Expectation("expect_compound_columns_to_be_unique", many, key.id) if key.columns[1:] else one)
    for check in program.checks:
        if read.issuperset(check.reads) and "$" not in re.sub("'[^']*'", "", check.text):
            found.append(_of_check(check.id, check.spec, check.reads))
    used = {place for expectation in found if (place := _limit(expectation, rules)) is not None}
    suite.expectations = [*found, *_of_layout(rules)]
    for place, gate in enumerate(rules.spec.gates):
        if expectation := _of_gate(gate, read):
            expectation.gate, expectation.severity = place, "critical" if gate.level == "fail" else "warning"
            suite.expectations.append(expectation)
        elif place not in used and (gate.min or gate.max not in ("0", "0%")):
            suite.omitted.append(f"the gate on {' + '.join(gate.metric)}")
        elif (place in used and gate.metric[0] not in rules.checks) or gate.metric[1:]:
            suite.omitted.append(f"the gate on {' + '.join(gate.metric)}, as a sum; it limits each check on its own")
    exported = {expectation.check for expectation in found}
    always = {f"{column.name}.type" for column in rules.columns if column.is_text or column.name not in read}
    suite.omitted += [f"the check {rule}" for rule in rules.checks if rule not in exported | always]
    for column in rules.columns:
        suite.omitted += [f"the repair {rule}" for rule in column.ids if rule not in column.check_ids]
        suite.omitted += [f"the mask of {column.name}"] if column.mask else []
    suite.omitted += ["the stage"] if program.stage else []
    return suite


def _of_column(column: Column) -> Iterator[Expectation]:
    name, spec = column.name, column.spec

    def expectation(ending: str, key: str, **kwargs: Any) -> Expectation:
        return Expectation(f"expect_column_{ending}", {"column": name, **kwargs}, f"{name}.{key}")

    if not spec.optional:
        yield Expectation("expect_column_to_exist", {"column": name})
    if spec.type in _TYPE_LISTS:
        # pandas holds whole numbers as floats, and booleans as objects, once one of them is null.
        with_nulls = {"int": ["float64"], "bool": ["object"]}.get(spec.type, []) * (not spec.required)
        yield expectation("values_to_be_in_type_list", "type", type_list=_TYPE_LISTS[spec.type] + with_nulls)
    elif len(spec.format) == 1 and "%" in spec.format[0]:
        yield expectation("values_to_match_strftime_format", "type", strftime_format=spec.format[0])
    if spec.required:
        yield expectation("values_to_not_be_null", "required")
    for key, argument in spec.given().items():
        if key in _COLUMN_CHECKS:
            ending, keyword, more = _COLUMN_CHECKS[key]
            value = f"^(?:{argument})$" if key == "pattern" else _as_json(argument, column)
            yield expectation(ending, key, **{keyword: value}, **more)


def _as_json(argument: Any, column: Column) -> Any:
    if isinstance(argument, list | tuple):
        return [_as_json(item, column) for item in argument]
    if column.is_text:
        return argument
    if column.spec.type in ("int", "float", "decimal") and (number := _number(argument)) is not None:
        return number
    value = column.type.literal(argument).as_py()
    return value.isoformat() if hasattr(value, "isoformat") else float(value) if isinstance(value, Decimal) else value


def _number(text: str) -> int | float | None:
    if re.fullmatch(r"[+-]?\d+", text):
        return int(text)
    return float(text) if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", text, re.IGNORECASE) else None


def _of_check(name: str, spec: CheckSpec, reads: tuple[str, ...]) -> Expectation:
    pair = re.fullmatch(r"(\w+) *([<>]=?|=) *(\w+)", spec.require.strip())
    if pair and not spec.where and (pair[1], pair[3]) == reads:
        first, second = reversed(reads) if pair[2].startswith("<") else reads
        kwargs = {"column_A": first, "column_B": second, "ignore_row_if": "either_value_is_missing"}
        if pair[2] == "=":
            return Expectation("expect_column_pair_values_to_be_equal", kwargs, name)
        return Expectation(
            "expect_column_pair_values_a_to_be_greater_than_b", kwargs | {"or_equal": "=" in pair[2]}, name
        )
    search = re.fullmatch(r"regexp_matches\(\w+, '((?:[^']|'')*)'\)", spec.require.strip())
    if search and not spec.where and reads:
        kwargs = {"column": reads[0], "regex": search[1].replace("''", "'")}
        return Expectation("expect_column_values_to_match_regex", kwargs, name)
    condition = f"NOT ({spec.require}\n)" + (f" AND ({spec.where}\n)" if spec.where else "")
    condition = condition if "--" in condition else condition.replace("\n)", ")")
    query = "SELECT * FROM {batch} WHERE " + condition.replace("{", "{{").replace("}", "}}")
    return Expectation("unexpected_rows_expectation", {"unexpected_rows_query": query}, name)


def _limit(expectation: Expectation, rules: Rules) -> int | None:
    """Sets `mostly` and the severity from the gates. Returns the place of the gate that gave `mostly`."""
    if not (rule := expectation.check):
        return None
    on_fail, column = rules.checks[rule], rules.program.columns.get(rule.rpartition(".")[0])
    reason = "DUPLICATE" if rule.endswith(".unique") else column.reason if column else rule
    names = {rule, reason, "rejected"} if on_fail == "reject" else {rule}
    gates = [(place, gate) for place, gate in enumerate(rules.spec.gates) if gate.max and names & set(gate.metric)]
    failing = [(place, gate) for place, gate in gates if gate.level == "fail"]
    if on_fail in ("warn", "clear") and not failing:
        expectation.severity = "warning"
    elif on_fail == "abort" or not failing:
        return None
    shares = [
        (Decimal(gate.max.removesuffix("%")), place)
        for place, gate in failing or gates
        if gate.max and (gate.max == "0" or (gate.max.endswith("%") and gate.of != ("history",)))
    ]
    if not shares or expectation.type == "unexpected_rows_expectation":
        return None
    share, place = min(shares)
    if share:
        expectation.kwargs["mostly"] = float(max(1 - share / 100, Decimal(0)))
    return place


def _of_gate(gate: Gate, columns: set[str]) -> Expectation | None:
    if gate.metric[1:] or gate.per == "file" or any(text.endswith("%") for text in gate.bounds.values()):
        return None
    numbers = {key: _number(text.replace("_", "")) for key, text in gate.bounds.items()}
    bounds = {f"{key}_value": gate.bounds[key] if number is None else number for key, number in numbers.items()}
    if gate.metric == ("rows",):
        return Expectation("expect_table_row_count_to_be_between", bounds)
    call = re.fullmatch(r"(\w+)\((.*)\)", gate.metric[0])
    if call and call[1] in _STATISTICS and call[2] in columns:
        return Expectation(f"expect_column_{_STATISTICS[call[1]]}_to_be_between", {"column": call[2], **bounds})
    return None


def _of_layout(rules: Rules) -> Iterator[Expectation]:
    layout, inputs = rules.spec.layout, rules.program.inputs
    for place, name in enumerate(layout.order):
        if name:
            yield Expectation("expect_column_to_exist", {"column": name, "column_index": place})
    most = len(inputs) if rules.spec.input.extra_columns == "fail" else layout.max_columns
    if bounds := {key: n for key, n in (("min_value", layout.min_columns), ("max_value", most)) if n is not None}:
        yield Expectation("expect_table_column_count_to_be_between", bounds)
    if not rules.spec.allow_empty:
        yield Expectation("expect_table_row_count_to_be_between", {"min_value": 1})
