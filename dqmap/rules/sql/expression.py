"""One expression: checked against the columns when the rules are loaded, then run over batches."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from decimal import Decimal

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqmap.arrays import Flags, flags, without
from dqmap.config import Invalid
from dqmap.errors import RunError, suggest
from dqmap.rules.cells import Cells
from dqmap.rules.rows import combined
from dqmap.rules.sql.engine import Engine
from dqmap.rules.sql.guards import Guards
from dqmap.rules.sql.syntax import Node, Syntax, descendants, function_name, operands, rebuilt, with_operands

_OTHER_ROWS = "so its result would depend on how the input is split; use a gate on a statistic, `unique` or a lookup"
_REFUSED = {
    "SUBQUERY": "a subquery is not allowed: an expression sees its own row, and no file or table; use a lookup",
    "WINDOW": f"a window function reads other rows, {_OTHER_ROWS}",
    "STAR": "name each column; * and COLUMNS are not allowed",
    "POSITIONAL_REFERENCE": "name each column; positions are not allowed",
}
_EQUALITIES = tuple(
    f"COMPARE_{name}" for name in ("EQUAL", "NOTEQUAL", "DISTINCT_FROM", "NOT_DISTINCT_FROM", "IN", "NOT_IN")
)
_CLOCK_WORDS = ("current_date", "current_time", "current_timestamp", "localtime", "localtimestamp")
_OF_THE_SESSION = re.compile(
    r"current_(?!date$|local).*|pg_(?!typeof$).*|getvariable|getenv|txid_current|in_search_path|version|user"
    r"|session_user|format_type|get_block_size|json_serialize_.*"
)
_NUMBER = re.compile(r"[+-]?(?P<whole>\d{1,18})|[+-]?(\d{0,18}\.\d{1,18}|\d{1,18}\.)|[+-]?[\d.]+[eE][+-]?\d")


@dataclass(frozen=True)
class Expression:
    reads: tuple[str, ...]
    type: pa.DataType
    query: str  # gives the value, and whether it is an error
    careful: str  # gives a struct of those two, or null for an error that `query` would stop on
    params: Mapping[str, object]

    def evaluate(self, engine: Engine, columns: Mapping[str, Cells], size: int) -> tuple[Cells, Flags]:
        """Each row's value, null where working it out was an error; and which of those values that is."""
        inputs = [columns[name] for name in self.reads]
        arrays, codes = combined(inputs) if inputs else ([], np.zeros(size, np.int32))
        values, errors = self._run(engine, _table(dict(zip(self.reads, arrays, strict=True))))
        if pa.types.is_floating(values.type):
            errors = errors | flags(pc.invert(pc.is_finite(values)))
        return Cells(without(values, errors), codes), errors

    def _run(self, engine: Engine, rows: pa.RecordBatch) -> tuple[pa.Array, Flags]:
        try:
            values, errors = engine.run(self.query, rows, self.params)
            return values, flags(errors)
        except duckdb.Error:
            pass
        # Errors are slow now, so each distinct row is tried once.
        codes = np.zeros(rows.num_rows, np.int64)
        for column in rows.columns:
            own = column.dictionary_encode(null_encoding="encode").indices.to_numpy()
            _, first, codes = np.unique(codes * rows.num_rows + own, return_index=True, return_inverse=True)
        try:
            [outcomes] = engine.run(self.careful, rows.take(first), self.params)
        except duckdb.Error as error:  # its text may quote a value
            raise RunError(f"DuckDB stopped with {type(error).__name__} on: {self.query}") from None
        values, errors = outcomes.take(codes).flatten()
        return values, flags(errors) | flags(outcomes.is_null())[codes]


def _table(columns: Mapping[str, pa.Array]) -> pa.RecordBatch:
    return pa.record_batch(dict(columns) or {"": pa.nulls(1, pa.int8())})


class Binder:
    """Turns text into expressions over given columns. Raises `Invalid`."""

    def __init__(self, engine: Engine, params: Mapping[str, str]) -> None:
        self.engine, self.syntax, self.params = engine, Syntax(engine), params

    def bind(self, text: str, schema: Mapping[str, pa.DataType], later: Collection[str] = ()) -> Expression:
        """`later` are columns that do not exist yet."""
        try:
            tree = self.syntax.parse(text)
            for part in descendants(tree):
                if (name := part.get("column_names", [""])[0]) in later and name not in schema:
                    raise Invalid(
                        f"each expression sees the row as it was before `compute`; repeat the one for '{name}'"
                    )
            reads = self._columns(tree, {name.lower(): name for name in schema}, frozenset())
            types = {name: schema[name] for name in reads}
            try:
                return self._bind(tree, types, numbers=True)
            except Invalid as mistake:
                try:  # as in `starts_with(code, $prefix)`, where digits are text
                    return self._bind(tree, types, numbers=False)
                except Invalid:
                    raise mistake from None
        except RecursionError:
            raise Invalid("the expression is nested too deeply; split it up") from None

    def _columns(self, node: Node, known: Mapping[str, str], local: frozenset[str]) -> list[str]:
        """The columns that `node` reads, in order. Refuses what it must not do."""
        kind, name = node["class"], function_name(node)
        if kind in _REFUSED:
            raise Invalid(_REFUSED[kind])
        if kind == "FUNCTION" and len(path := node["qualified_name"]["path"]) > 1:
            raise Invalid(f"write {'.'.join(path)}() as a plain call, such as {name}({path[-2]})")
        if _OF_THE_SESSION.fullmatch(name):
            raise Invalid(f"{name}() depends on where the job runs, not on the row; pass the value with -D")
        if kind == "LAMBDA" and node["syntax_type"] == "LAMBDA_KEYWORD":
            names = {part["column_names"][0].lower() for part in descendants(node["lhs"]) if "column_names" in part}
            return self._columns(node["expr"], known, local | names)
        if kind == "COLUMN_REF":
            name = node["column_names"][0]
            if name.lower() in known and name.lower() not in local:
                return [known[name.lower()]]
            if name.lower() not in (*local, *_CLOCK_WORDS):
                hint = suggest(name, known.values()) if known else "declare it under `columns`"
                raise Invalid(f"unknown column '{name}'; {hint}")
        return list(dict.fromkeys(read for part in operands(node) for read in self._columns(part, known, local)))

    def _bind(self, tree: Node, types: Mapping[str, pa.DataType], numbers: bool) -> Expression:
        nulls = _table({name: pa.nulls(1, type) for name, type in types.items()})
        params: dict[str, object] = {}
        tree = self._prepared(tree, nulls, params, numbers)
        fill, query = self.syntax.fill, self.syntax.query
        try:
            # WHERE refuses aggregates and UNNEST, and TRY refuses volatile functions.
            lone = query(fill("$1 is null", fill("try($1)", tree))).removeprefix("SELECT ").removesuffix(" from input")
            self.engine.run(f"select 1 from input where {lone}", nulls[:0], params)
            guarded = Guards(self.syntax).guard(tree)
            parts = guarded.value, guarded.error or fill("false")
            plain, careful = query(*parts), query(fill("try({'value': $1, 'error': $2})", *parts))
            type = self.engine.run(plain, nulls[:0], params)[0].type
        except duckdb.Error as error:
            raise Invalid(_explained(error)) from None
        ones = _table({name: _sample(type) for name, type in types.items()})
        if (mistake := self._error(plain, nulls, params)) and mistake == self._error(plain, ones, params):
            raise Invalid(mistake)
        if "Unimplemented type for cast" in (mistake := self._error(query(tree), ones, params) or ""):
            raise Invalid(mistake)  # guarded, it would only fail every row
        return Expression(tuple(types), type, plain, careful, params)

    def _error(self, query: str, rows: pa.RecordBatch, params: Mapping[str, object]) -> str | None:
        try:
            self.engine.run(query, rows, params)
        except duckdb.Error as error:
            return _explained(error)
        return None

    def _prepared(self, node: Node, nulls: pa.RecordBatch, params: dict[str, object], numbers: bool) -> Node:
        """`node` with a parameter for each use of a -D value, and no hidden reading of the clock or rounding."""
        if node["class"] == "PARAMETER":
            if (name := node["identifier"]) not in self.params:
                raise Invalid(f"${name} has no value; pass one with -D {name}=VALUE")
            params[key := f"p{len(params)}"] = _number(self.params[name]) if numbers else self.params[name]
            return {**node, "identifier": key}
        parts = operands(node)
        if function_name(node) == "age" and len(parts) == 1:
            node = self.syntax.fill("age(current_date::timestamp, $1)", *parts)
        if node["class"] not in ("COMPARISON", "BETWEEN", "OPERATOR") and function_name(node) != "nullif":
            return rebuilt(node, lambda part: self._prepared(part, nulls, params, numbers))
        is_plain = node["class"] == "OPERATOR" and node["type"] not in (*_EQUALITIES, "OPERATOR_COALESCE")
        kinds = [None if is_plain else self._kind(part, nulls) for part in parts]
        prepared = []
        for part, kind in zip(parts, kinds, strict=True):
            ready = self._prepared(
                part, nulls, params, "text" not in kinds if part["class"] == "PARAMETER" else numbers
            )
            # To compare text with a number, DuckDB would round it to that number's type.
            is_cast = node["type"] in _EQUALITIES or (part["class"] == "CONSTANT" and node["class"] != "OPERATOR")
            prepared.append(
                self.syntax.fill("$1::decimal(38, 12)", ready)
                if kind == "text" and "exact" in kinds and is_cast
                else ready
            )
        return with_operands(node, prepared)

    def _kind(self, node: Node, nulls: pa.RecordBatch) -> str | None:
        """Whether it is `text`, an `exact` number, or neither."""
        if node["class"] in ("PARAMETER", "CONSTANT"):
            return {"STRING": "text", "INTEGER": "exact", "NUMERIC": "exact"}.get(node.get("literal", {}).get("kind"))
        params: dict[str, object] = {}

        def with_values(part: Node) -> Node:
            is_parameter = part["class"] == "PARAMETER"
            return self._prepared(part, nulls, params, True) if is_parameter else rebuilt(part, with_values)

        query = self.syntax.query(with_values(node))
        try:
            type = self.engine.run(query, nulls[:0], params)[0].type
        except duckdb.Error:
            return None
        return (
            "text"
            if type == pa.string()
            else "exact"
            if pa.types.is_integer(type) or pa.types.is_decimal(type)
            else None
        )


def _number(text: str) -> object:
    """DuckDB would round the text '4.6' to compare it with an integer, so numbers are bound as numbers."""
    number = _NUMBER.fullmatch(text.strip())
    if not number or text.count(".") > 1 or (number["whole"] and re.match(r"0\d", text)):
        return text
    return int(text) if number["whole"] else Decimal(f"{Decimal(text):f}")


def _sample(type: pa.DataType) -> pa.Array:
    if pa.types.is_temporal(type):
        return pa.array([1], type)
    return pa.array(["1"]).cast(type) if not pa.types.is_decimal(type) else pa.array([0], type)


def _explained(error: duckdb.Error) -> str:
    text = re.split(r"\n\s*(?:LINE \d|Candidate functions)", str(error))[0].partition("Error: ")[2]
    if "aggregates" in text:
        return f"an aggregate reads other rows, {_OTHER_ROWS}"
    if "volatile" in text:
        return "it calls a volatile function, such as random() or uuid(), so a rerun would give other rows"
    if "UNNEST" in text:
        return "UNNEST makes several rows of one; use a list function"
    return " ".join(text.split())
