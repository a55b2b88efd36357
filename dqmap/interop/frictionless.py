"""A Frictionless Table Schema, alone or in a resource or data package."""

from pathlib import Path
from typing import Any

from dqmap.config import Invalid
from dqmap.interop.draft import Draft, Keys, as_list, chosen, is_true, listed_values, search_pattern, sql_name

_TYPES: dict[str, Keys] = {
    "string": {},
    "any": {},
    "integer": {"type": "int"},
    "number": {"type": "float"},
    "year": {"type": "int"},
    "boolean": {"type": "bool", "true_values": ["true", "1"], "false_values": ["false", "0"]},
    "date": {"type": "date", "format": "%Y-%m-%d"},
    "datetime": {"type": "timestamp", "format": "iso", "timezone": "UTC"},
    "time": {"pattern": r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?(Z|[+-]\d\d:\d\d)?"},
    "yearmonth": {"pattern": r"\d{4}-(0[1-9]|1[0-2])"},
    "object": {},
    "array": {},
}
_FORMS = {"email": "email", "uri": "url", "uuid": "uuid"}
_CONSTRAINTS = {
    "minimum": "min",
    "maximum": "max",
    "exclusiveMinimum": "gt",
    "exclusiveMaximum": "lt",
    "minLength": "min_length",
    "maxLength": "max_length",
}
_SPELLINGS = {"trueValues": "true_values", "falseValues": "false_values"}
_DIALECT = {
    "delimiter": "delimiter",
    "quoteChar": "quote",
    "escapeChar": "escape",
    "commentChar": "comment",
    "header": "header",
}
_DIALECT_WITHOUT_EFFECT = (
    "$schema",
    "csvddfVersion",
    "lineTerminator",
    "doubleQuote",
    "skipInitialSpace",
    "caseSensitiveHeader",
)


def from_table_schema(data: Keys, draft: Draft, table: str | None, folder: Path) -> None:
    resources = data.get("resources", [])
    resource = chosen(resources, table) if resources else data
    schema = resource.get("schema", resource)
    if isinstance(schema, str):
        raise Invalid(f"its schema is in another file; import {schema}")
    draft.input |= _input_of(resource, draft)
    for field in schema["fields"]:
        _add_field(field, draft)
    _add_layout(schema.get("fieldsMatch", "exact"), draft)
    primary = as_list(schema.get("primaryKey"))
    for name in primary:
        draft.column(name)["required"] = True
    draft.unique = [key for key in (primary, *map(as_list, schema.get("uniqueKeys", []))) if key]
    if schema.get("uniqueKeys") and not is_true(schema.get("uniqueNulls", True)):
        draft.refused.append("uniqueNulls: a key with a null in it never repeats another here")
    for key in schema.get("foreignKeys", []):
        with draft.translating(f"the foreign key {key.get('fields')}"):
            _add_foreign_key(key, resources, draft, folder)


def _add_field(field: Keys, draft: Draft) -> None:
    name, type, format = field["name"], field.get("type", "string"), field.get("format", "default")
    keys = draft.column(name)
    with draft.translating(f"the field {name}"):
        if type not in _TYPES:
            raise Invalid(f"its type, {type}, has no equivalent")
        keys.update(_TYPES[type])
        if type in ("object", "array"):
            draft.checks[draft.fresh(name, "not", type)] = {
                "require": f"json_type({sql_name(name)}) = '{type.upper()}'"
            }
        if type in ("date", "datetime") and format != "default":
            keys["format"] = [] if format == "any" else format.removeprefix("fmt:")
        elif type == "string" and format in _FORMS:
            keys["is"] = _FORMS[format]
        elif format != "default":
            raise Invalid(f"its format, {format}, has no equivalent")
        keys.update({own: listed_values(field[key]) for key, own in _SPELLINGS.items() if key in field})
        if type in ("integer", "number"):
            _add_notation(field, keys, draft)
    if "missingValues" in field:
        keys["nulls"] = listed_values(field["missingValues"])
    if "categories" in field:
        keys["in"] = listed_values(field["categories"])
    for constraint, value in (field.get("constraints") or {}).items():
        with draft.translating(f"the constraint {constraint} of {name}"):
            _add_constraint(constraint, value, keys, type)


def _add_constraint(constraint: str, value: Any, keys: Keys, type: str) -> None:
    if constraint in ("required", "unique"):
        keys.update({constraint: True} if is_true(value) else {})
    elif constraint == "enum":
        keys["in"] = listed_values(value)
    elif constraint == "pattern" and type in ("string", "any"):
        keys["pattern"] = search_pattern(value)
    elif constraint in _CONSTRAINTS and (type == "string" if constraint.endswith("Length") else "type" in keys):
        keys[_CONSTRAINTS[constraint]] = value
    else:
        raise Invalid(f"it has no equivalent for the type {type}")


def _add_notation(field: Keys, keys: Keys, draft: Draft) -> None:
    if not is_true(field.get("bareNumber", True)):
        raise Invalid("`bareNumber: false` strips any text around a number; the repair `money` is the nearest thing")
    mark, group = field.get("decimalChar", "."), field.get("groupChar")
    if mark not in ".," or (keys["type"] == "float" and draft.input.setdefault("decimal_mark", mark) != mark):
        raise Invalid("all the numbers of a file must have the same decimal mark, . or ,")
    if group:
        keys["repair"] = [{"replace": {"text": group, "with": ""}}]


def _input_of(resource: Keys, draft: Draft) -> Keys:
    """How to read the resource's file."""
    keys = {"encoding": resource["encoding"]} if "encoding" in resource else {}
    if isinstance(schema := resource.get("schema", resource), dict) and "missingValues" in schema:
        keys["nulls"] = listed_values(schema["missingValues"])
    with draft.translating("the dialect"):
        dialect = resource.get("dialect", {})
        for key, value in (dialect | dialect.get("csv", {})).items():
            if key in _DIALECT:
                keys[_DIALECT[key]] = value
            elif key == "skipInitialSpace" and is_true(value):
                draft.notes.append(
                    "skipInitialSpace: spaces after a delimiter are skipped only if the header has them."
                )
            elif key not in (*_DIALECT_WITHOUT_EFFECT, "csv"):
                draft.refused.append(f"the dialect's {key}: it has no equivalent")
    return keys


def _add_layout(match: str, draft: Draft) -> None:
    if match not in ("exact", "equal", "subset", "superset", "partial"):
        draft.refused.append(f"fieldsMatch: {match} is not one of its values")
    if match == "exact":
        draft.layout["order"] = list(draft.columns)
    if match in ("exact", "equal", "superset"):
        draft.input["extra_columns"] = "fail"
    for keys in draft.columns.values() if match in ("superset", "partial") else ():
        keys["optional"] = True


def _add_foreign_key(key: Keys, resources: list[Keys], draft: Draft, folder: Path) -> None:
    target = key["reference"].get("resource")
    resource = next((resource for resource in resources if resource.get("name") == target), {})
    if not target or not isinstance(path := resource.get("path"), str):
        raise Invalid("it does not point to another resource of this package that is one file; write it as a lookup")
    names = dict(zip(as_list(key["fields"]), as_list(key["reference"]["fields"]), strict=True))
    name = target if target not in draft.lookups else f"{target}_{len(draft.lookups) + 1}"
    draft.lookups[name] = {"file": path, "key": names}
    if keys := _input_of(resource, draft):
        draft.lookups[name]["input"] = keys
    if (note := f"Lookup files are relative to these rules, so save them in {folder}.") not in draft.notes:
        draft.notes.append(note)
