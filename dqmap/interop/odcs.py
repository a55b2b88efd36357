"""One table of an Open Data Contract Standard v3 contract."""

import re
from typing import Any

from dqmap.config import Invalid
from dqmap.interop.draft import (
    Draft,
    Keys,
    as_list,
    bound,
    chosen,
    is_anchored,
    is_true,
    listed_values,
    search_pattern,
    sql_name,
    sql_value,
)

_TYPES = {
    "string": None,
    "integer": "int",
    "number": "float",
    "boolean": "bool",
    "date": "date",
    "timestamp": "timestamp",
}
_OPTIONS = {"minimum": "min", "maximum": "max", "minLength": "min_length", "maxLength": "max_length"}
_FORMS = {"email": "email", "uuid": "uuid", "uri": "url", "url": "url", "ipv4": "ipv4", "ipv6": "ipv6"}
_JAVA_FIELDS = {
    "yyyy": "%Y",
    "uuuu": "%Y",
    "yy": "%y",
    "MMMM": "%B",
    "MMM": "%b",
    "MM": "%m",
    "M": "%m",
    "dd": "%d",
    "d": "%d",
    "HH": "%H",
    "H": "%H",
    "hh": "%I",
    "h": "%I",
    "mm": "%M",
    "ss": "%S",
    "a": "%p",
    "T": "T",
    **dict.fromkeys(("S", "SSS", "SSSSSS"), "%f"),
    **dict.fromkeys(("X", "XX", "XXX", "Z"), "%z"),
}
# Each operator's bounds, and which way each lies beyond its value.
_OPERATORS = {
    "mustBe": (("min", 0), ("max", 0)),
    "mustBeGreaterThan": (("min", 1),),
    "mustBeGreaterOrEqualTo": (("min", 0),),
    "mustBeLessThan": (("max", -1),),
    "mustBeLessOrEqualTo": (("max", 0),),
    "mustBeBetween": (("min", 0), ("max", 0)),
}


def from_contract(contract: Keys, draft: Draft, table: str | None) -> None:
    if not str(contract.get("apiVersion", "")).startswith("v3"):
        raise Invalid("only contracts with an `apiVersion` of v3 are read")
    schema = chosen(contract["schema"], table)
    properties = schema.get("properties") or []
    for item in properties:
        _add_property(item, draft)
    key = [item for item in properties if is_true(item.get("primaryKey"))]
    if key := [item["name"] for item in sorted(key, key=lambda item: int(item.get("primaryKeyPosition", -1)))]:
        draft.unique.append(key)
        if len(key) == 1:
            draft.column(key[0]).pop("unique", None)  # the key says it already
    for owner, column in ((schema, None), *((item, item["name"]) for item in properties)):
        for rule in owner.get("quality") or []:
            label = rule.get("id") or rule.get("name") or rule.get("metric") or rule.get("rule") or rule.get("type")
            with draft.translating(f"the quality rule {label} of {owner.get('name')}"):
                _add_quality(rule, column, draft)
        if owner.get("relationships"):
            draft.refused.append(
                f"the relationships of {owner.get('name')}: a foreign key needs a file; write a lookup"
            )
    if contract.get("slaProperties"):
        draft.notes.append("The contract's service levels are not rules about a file, and are not judged here.")


def _add_property(item: Keys, draft: Draft) -> None:
    name, type = item["name"], item.get("logicalType", "string")
    keys = draft.column(name)
    if item.get("physicalName", name) != name:
        keys["aliases"] = [item["physicalName"]]
    with draft.translating(f"the property {name}"):
        if type not in _TYPES:
            raise Invalid(f"its type, {type}, has no equivalent")
        physical = str(item.get("physicalType", "")).lower()
        keys.update({"type": _TYPES[type]} if _TYPES[type] else {})
        if type == "number" and (size := re.fullmatch(r"(?:decimal|numeric|number)\((\d+), ?(\d+)\)", physical)):
            keys.update(type="decimal", precision=int(size[1]), scale=int(size[2]))
        if type == "date" and re.match("timestamp|datetime", physical):  # v3.0 has no type for timestamps
            keys["type"] = "timestamp"
    keys.update({"required": True} if is_true(item.get("required")) or is_true(item.get("primaryKey")) else {})
    keys.update({"unique": True} if is_true(item.get("unique")) else {})
    if "enum" in item:
        keys["in"] = listed_values(item["enum"])
    if str(item.get("classification", "public")).lower() not in ("public", "internal"):
        keys["sensitive"] = True
        draft.input["extra_columns"] = "drop"
    options = item.get("logicalTypeOptions") or {}
    for option in sorted(options, key=lambda option: option.startswith("exclusive")):
        with draft.translating(f"the option {option} of {name}"):
            _add_option(option, options[option], name, draft)


def _add_option(option: str, value: Any, name: str, draft: Draft) -> None:
    keys = draft.column(name)
    type = keys.get("type")
    if option in _OPTIONS and option.endswith("Length") == (type is None):
        keys[_OPTIONS[option]] = value
    elif option in ("exclusiveMinimum", "exclusiveMaximum") and type:
        strict, inclusive = ("gt", "min") if option == "exclusiveMinimum" else ("lt", "max")
        if str(value).lower() != "false":  # a flag in v3.0, and a bound since
            keys[strict] = keys.pop(inclusive) if is_true(value) else value
    elif option == "pattern" and not type:
        keys["pattern"] = search_pattern(value if is_anchored(value) else f"(?s:.*)(?:{value})(?s:.*)")
    elif option == "multipleOf" and type in ("int", "float", "decimal"):
        require = f"{sql_name(name)}::varchar::decimal(38, 12) % {bound(value)} = 0"
        draft.checks[draft.fresh(name, "not a multiple")] = {"require": require}
    elif option == "format" and not type and value in _FORMS:
        keys["is"] = _FORMS[value]
    elif option == "format" and type in ("date", "timestamp"):
        keys["format"] = re.sub(r"'([^']*)'|([A-Za-z])\2*|%", _strptime_field, value)
        keys["type"] = "timestamp" if re.search("%[HI]", keys["format"]) else type
    elif option == "format" and type == "int" and (size := re.fullmatch(r"([iu])(8|16|32|64)", value)):
        low, high = (
            (0, 2 ** int(size[2]) - 1) if size[1] == "u" else (-(2 ** (int(size[2]) - 1)), 2 ** (int(size[2]) - 1) - 1)
        )
        draft.checks[draft.fresh(name, "not", value)] = {"require": f"{sql_name(name)} between {low} and {high}"}
    elif option in ("timezone", "defaultTimezone") and type == "timestamp":
        if option == "defaultTimezone":
            keys["timezone"] = value
        elif is_true(value):
            keys.setdefault("timezone", "UTC")
    elif not (option == "format" and value in ("f32", "f64", "password")):
        raise Invalid("it has no equivalent")


def _strptime_field(token: re.Match[str]) -> str:
    if token[1] is not None or token[0] == "%":
        return (token[1] or token[0].strip("'")).replace("%", "%%")
    if token[0] not in _JAVA_FIELDS:
        raise Invalid(f"{token[0]} has no equivalent")
    return _JAVA_FIELDS[token[0]]


def _add_quality(rule: Keys, column: str | None, draft: Draft) -> None:
    type, metric = rule.get("type", "library"), rule.get("metric") or rule.get("rule")
    if type == "text":
        draft.notes.append(f"Not judged, being words alone: {rule.get('description')}")
        return
    if type != "library":
        raise Invalid(f"a rule of the type {type} runs in another engine; write it under `checks` or `gates`")
    if unknown := [key for key in rule if key.startswith("must") and key not in _OPERATORS]:
        raise Invalid(f"a gate is one range, so {unknown[0]} has no equivalent")
    percent, bounds = rule.get("unit") == "percent" or str(metric).endswith("Percent"), {}
    for operator, ends in _OPERATORS.items():
        if operator in rule:
            values = rule[operator] if operator == "mustBeBetween" else [rule[operator]] * len(ends)
            for (key, beyond), value in zip(ends, values, strict=True):
                bounds[key] = bound(value, beyond=beyond, percent=percent, whole=True)
    if not bounds and metric not in ("validValues", "nullCheck"):
        raise Invalid("it has no operator, such as `mustBe: 0`")
    arguments = {
        **{key: rule[key] for key in ("validValues", "pattern") if key in rule},
        **(rule.get("arguments") or {}),
    }
    level = {"level": "warn"} if rule.get("severity") in ("warning", "warn", "info") else {}
    counted = _counted(str(metric), column, arguments, draft)
    draft.gates.append(({"metric": counted, **(bounds or {"max": 0}), **level}, ""))


def _counted(metric: str, column: str | None, arguments: Keys, draft: Draft) -> str:
    """The metric that counts what the rule does. Its rows are kept, since the gate decides."""
    if metric == "rowCount":
        return "rows"
    if metric in ("duplicateValues", "duplicateCount", "duplicatePercent"):
        names = [sql_name(name) for name in ([column] if column else as_list(arguments["properties"]))]
        key = draft.fresh(column or "row", "key", upper=False)
        draft.compute[key] = names[0] if column else f"json_array({', '.join(names)})::varchar"
        draft.columns[key] = {"unique": True, "on_fail": "warn", "drop": True}
        return f"{key}.unique"
    if column is None:
        raise Invalid(f"the metric {metric} has no equivalent for a table")
    name, is_text = sql_name(column), "type" not in draft.column(column)
    if metric in ("nullValues", "nullCheck"):
        tests = [f"{name} is not null"]
    elif metric == "missingValues":
        markers = [str(one) for one in arguments.get("missingValues", []) if one not in (None, "")]
        if not is_text and markers:
            draft.column(column)["nulls"], markers = markers, []
        tests = [f"{name} is not null", *(f"{name} <> {sql_value(marker)}" for marker in markers)]
    elif metric in ("invalidValues", "validValues") and arguments.keys() & {"validValues", "pattern"}:
        is_number = draft.column(column).get("type") in ("int", "float", "decimal")
        valid = listed_values(arguments.get("validValues", []))
        values = [str(bound(one)) if is_number else sql_value(str(one)) for one in valid]
        tests = [f"{name} in ({', '.join(values)})"] if values else []
        if "pattern" in arguments:
            text = name if is_text else f"{name}::varchar"
            tests.append(f"regexp_matches({text}, {sql_value(search_pattern(arguments['pattern']))})")
    else:
        raise Invalid(f"the metric {metric} has no equivalent, or lacks its arguments")
    check = draft.fresh(column, re.sub("(?=[A-Z])", "_", metric))
    draft.checks[check] = {"require": " and ".join(tests), "on_fail": "warn"}
    return check
