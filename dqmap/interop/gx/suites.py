"""A suite, as rules that give the same verdict."""

import inspect
import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from dqmap.config import Invalid
from dqmap.interop.draft import Draft, Keys
from dqmap.interop.gx import row_expectations, table_expectations
from dqmap.interop.gx.builder import Builder

TRANSLATORS: dict[str, Callable[..., None]] = {
    f"expect_{name}": function
    for module in (row_expectations, table_expectations)
    for name, function in inspect.getmembers(module, inspect.isfunction)
    if function.__module__ == module.__name__ and not name.startswith("_")
}
_REASONS = {
    "increasing|decreasing": "it compares a row with the one before, which depends on how the input is split",
    "z_scores|outliers": "it judges each row by a statistic of all rows, which takes two passes",
    "unexpected_rows": "it is a query on a whole table; write its condition under `checks`",
    "other_table|comparison": "it reads a second table; use a lookup, or a gate in a pipeline",
    "dateutil": "dateutil guesses at dates; give the column `type: date` and a `format`",
}
_WITHOUT_EFFECT = (
    "result_format",
    "catch_exceptions",
    "include_config",
    "batch_id",
    "condition_parser",
    "meta",
    "notes",
    "description",
)
# What pandas.read_csv takes for null.
_NULLS = (
    *("", "NA", "N/A", "n/a", "NULL", "null", "None", "NaN", "nan", "-NaN", "-nan", "<NA>", "#N/A", "#NA", "#N/A N/A"),
    *("1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"),
)
_NOTES = (
    "As in Great Expectations, failing rows are kept and the gates give the verdict. For `dqmap clean` to quarantine",
    "them instead, remove `on_fail: warn`. The null markers are those of pandas.",
)


def from_suite(suite: Keys, title: str, params: Mapping[str, str]) -> Draft:
    values = {**(suite.get("suite_parameters") or {}), **{name: _typed(text) for name, text in params.items()}}
    items = list(enumerate(suite["expectations"], 1))
    # The first pass finds the refusals, so that they leave nothing behind. Each pass learns what the columns are used
    # as, and a comparison of two columns hands that on, so it takes a few.
    builder = Builder(Draft(title), {})
    accepted = [(place, item) for place, item in items if _add(builder, place, item, values)]
    refused, kinds = builder.draft.refused, dict[str, set[str]]()
    for _ in range(len(accepted) + 2):
        builder = Builder(Draft(title, input={"nulls": list(_NULLS)}, notes=list(_NOTES)), kinds, builder.zoned)
        for place, item in accepted:
            _add(builder, place, item, values)
        if builder.kinds == kinds:
            break
        kinds = builder.kinds
    builder.finish()
    builder.draft.refused += refused
    return builder.draft


def _add(builder: Builder, place: int, item: Any, values: Mapping[str, Any]) -> bool:
    draft, before = builder.draft, len(builder.draft.refused)
    given = item if isinstance(item, dict) else {}
    type = str(given.get("type") or given.get("expectation_type"))
    column = kwargs.get("column") if isinstance(kwargs := given.get("kwargs", {}), dict) else None
    with draft.translating(f"expectation {place}, {type}{f' on {column}' if column else ''}"):
        if type not in TRANSLATORS:
            raise Invalid(
                next((why for kind, why in _REASONS.items() if re.search(kind, type)), "it has no equivalent")
            )
        if given.get("windows") or kwargs.get("windows"):
            raise Invalid("its `windows` have no equivalent; use a gate with `of: history`")
        arguments = {k: _resolved(v, values) for k, v in kwargs.items() if k not in _WITHOUT_EFFECT and v is not None}
        name = re.sub(r"^expect_((column|table)_)?((pair_)?values_|value_)?(to_)?(be_)?", "", type)
        severity = str(arguments.pop("severity", None) or given.get("severity") or "critical").lower()
        if severity not in ("critical", "warning", "info"):
            raise Invalid(f"its severity, {severity}, is unknown")
        builder.begin(name, severity, arguments.pop("mostly", 1), arguments.pop("row_condition", None))
        try:
            inspect.signature(TRANSLATORS[type]).bind(builder, **arguments)
        except TypeError as error:
            raise Invalid(str(error)) from None
        TRANSLATORS[type](builder, **arguments)
    return len(draft.refused) == before


def _resolved(value: Any, values: Mapping[str, Any]) -> Any:
    if not isinstance(value, dict) or "$PARAMETER" not in value:
        return value
    if (name := value["$PARAMETER"]) not in values:
        raise Invalid(f"its suite parameter has no value; pass one with -D {name}=VALUE")
    return values[name]


def _typed(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text)
    return text
