"""`compute` and `checks`."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqmap.arrays import Flags, flags, without
from dqmap.config import Invalid, within
from dqmap.mapper import Failure
from dqmap.rules.column import Column, Reading
from dqmap.rules.column_spec import ColumnSpec
from dqmap.rules.kinds import POINT
from dqmap.rules.model import CheckSpec
from dqmap.rules.rows import Rows, plain_column, type_keys, voided
from dqmap.rules.sql.engine import Engine
from dqmap.rules.sql.expression import Binder, Expression

# DuckDB's own words are never passed on, since they quote the value.
_ERROR = "cannot be worked out for this row, as after a failed cast, an overflow or a division by zero"


def typed_like(expression: Expression, spec: ColumnSpec) -> ColumnSpec:
    """`spec` with the expression's type, unless it names one."""
    if (keys := type_keys(expression.type)) is None:
        raise Invalid(f"its result is of the type {expression.type}; cast it to text, a number, a date or a timestamp")
    if "type" in spec.model_fields_set:
        return spec
    if keys["type"] == "decimal":  # a product gets wider, though its values seldom do
        keys["precision"] = max(keys["precision"], 18)
    return spec.model_copy(update={key: value for key, value in keys.items() if key not in spec.model_fields_set})


class Computation:
    def __init__(self, expression: Expression, column: Column, *, rewrites: bool) -> None:
        """A column that it `rewrites` was repaired as it was read, and is not repaired again."""
        self.expression, self.column, self.id, spec = expression, column, f"{column.name}.compute", column.spec
        keys = {"reason": column.reason, "on_fail": spec.on_fail, "required": spec.required, "nulls": ()}
        self.reader = plain_column(column, **keys) if rewrites else column
        self.kept = spec.on_fail in ("warn", "clear") and not spec.required
        self._check_fit()

    def reading(self, rows: Rows, engine: Engine) -> Reading:
        name, reads = self.column.name, self.expression.reads
        cells, errors = self.expression.evaluate(engine, rows.cells, rows.size)
        unknown = rows.hopeless(reads)
        erring = rows.marked([cells.rows(errors)]) & ~unknown
        cells, void = voided(cells, unknown | erring)
        reading = self.reader.read(cells, POINT)
        reading.cells, reading.mistyped = cells.holding(without(reading.cells.values, void)), reading.mistyped | void
        if erring.any():
            failure = Failure(self.column.reason, np.flatnonzero(erring), f"{name} {_ERROR}", self.id, name)
            reading.failures.append(replace(failure, kept=self.kept))
        if earlier := rows.readings.get(name):
            reading.changes[:0], reading.failures[:0] = earlier.changes, earlier.failures
        return reading

    def _check_fit(self) -> None:
        given, wanted = self.expression.type, self.column.type.arrow
        if pa.string() in (given, wanted) or pa.types.is_boolean(wanted):
            return
        if pa.types.is_temporal(given) != pa.types.is_temporal(wanted) and not self.column.spec.format:
            raise Invalid(f"its result is of the type {given}, and the column's type is {self.column.type.key}")


class RowCheck:
    def __init__(self, name: str, spec: CheckSpec, binder: Binder, types: Mapping[str, pa.DataType]) -> None:
        self.id, self.spec = name, spec
        with within("require"):
            self.require = _condition(binder, spec.require, types)
        with within("where"):
            self.where = None if spec.where is None else _condition(binder, spec.where, types)
        self.reads = tuple(dict.fromkeys([*self.require.reads, *(self.where.reads if self.where else ())]))
        self.text = " ".join((spec.require + (f" where {spec.where}" if spec.where else "")).split())

    def apply(self, rows: Rows, engine: Engine) -> None:
        judged, erring = ~rows.unreadable(self.reads), np.zeros(rows.size, bool)
        if self.where:
            true, errors = _outcomes(self.where, True, rows, engine)
            erring, judged = judged & errors, judged & true
        false, errors = _outcomes(self.require, False, rows, engine)
        if self.spec.counter:
            rows.counts[self.spec.counter] = int(np.count_nonzero(judged | erring))
        column, kept = next(iter(self.reads), None), self.spec.on_fail == "warn"
        rows.fail(self.id, self.id, np.flatnonzero(judged & false), f"must meet: {self.text}", column, kept)
        rows.fail(self.id, self.id, np.flatnonzero(erring | judged & errors), f"{self.text} {_ERROR}", column, kept)


def _condition(binder: Binder, text: str, types: Mapping[str, pa.DataType]) -> Expression:
    expression = binder.bind(text, types)
    if not pa.types.is_boolean(expression.type):
        raise Invalid(f"a condition is true or false, as in `qty > 0`, and this is of the type {expression.type}")
    return expression


def _outcomes(condition: Expression, wanted: bool, rows: Rows, engine: Engine) -> tuple[Flags, Flags]:
    """The rows where it is `wanted`, and those where it is an error."""
    cells, errors = condition.evaluate(engine, rows.cells, rows.size)
    found = flags(cells.values if wanted else pc.invert(cells.values))
    return rows.marked([cells.rows(found)]), rows.marked([cells.rows(errors)])
