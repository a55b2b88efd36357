"""One declared column, bound to its type and ready to run."""

import re
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqmap.arrays import Flags, Ints, flags, without
from dqmap.config import within
from dqmap.formats.options import InputOptions
from dqmap.mapper import Change, Failure
from dqmap.rules.cells import Cells
from dqmap.rules.column_spec import ColumnSpec
from dqmap.rules.kinds import Check, Notation, Repair, ValueType
from dqmap.rules.text import matches_any, trimmed


@dataclass
class Reading:
    """A column of one batch, read as its type."""

    cells: Cells
    as_read: Cells
    mistyped: Flags  # by value
    changes: list[Change] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)


class Column:
    def __init__(self, name: str, spec: ColumnSpec, options: InputOptions) -> None:
        self.name, self.spec, self.nulls = name, spec, options.nulls
        self.reason = spec.reason or "BAD_" + re.sub(r"\W+", "_", name).strip("_").upper()
        self.type = ValueType.kinds[spec.type](spec)
        self.repairs: list[Repair] = []
        for place, step in enumerate(spec.repair):
            [(key, argument)] = step.given().items()
            with within("repair", place):
                self.repairs.append(Repair.kinds[key](argument, spec))
        self.checks: list[Check] = []
        for key, argument in spec.given().items():
            with within(key):
                self.checks.append(Check.kinds[key](argument, self.type))

    @property
    def ids(self) -> list[str]:
        """Of its checks and repairs."""
        keys = ["type", *["required"] * self.spec.required, *(kind.key for kind in (*self.checks, *self.repairs))]
        return [f"{self.name}.{key}" for key in keys]

    def read(self, as_read: Cells, notation: Notation) -> Reading:
        """Repairs, null markers and type."""
        text, changes = self._without_markers(as_read.values), []
        for repair in self.repairs:
            if (mended := repair.apply(text)) is not text:
                rows = as_read.rows(flags(pc.not_equal(text, mended)))
                show = partial(_before_and_after, as_read.holding(text), as_read.holding(mended))
                changes.append(Change(f"{self.name}.{repair.key}", self.name, rows, show))
                text = mended
        bare = text if self.type.arrow == pa.string() else trimmed(text)
        if changes or bare is not text:
            text = self._without_markers(bare)
        values = self.type.parse(text, notation)
        mistyped = np.zeros(len(text), bool)
        reading = Reading(as_read.holding(values), as_read, mistyped, changes)
        if values.null_count > text.null_count:
            mistyped |= flags(pc.and_(values.is_null(), text.is_valid()))
            rows = as_read.rows(mistyped)
            why = self.type.explain(as_read.holding(text).at(rows), notation)
            reading.failures.append(self._failure("type", why, rows, reading))
        return reading

    def check(self, reading: Reading) -> None:
        cells = reading.cells
        present = flags(cells.values.is_valid()) if cells.values.null_count else None
        if self.spec.required and present is not None:
            reading.failures.append(
                self._failure("required", "is missing", cells.rows(~present & ~reading.mistyped), reading)
            )
        for check in self.checks:
            failing = ~flags(check.passes(cells.values))
            if len(rows := cells.rows(failing if present is None else failing & present)):
                reading.failures.append(self._failure(check.key, check.message, rows, reading))

    def _without_markers(self, text: pa.Array) -> pa.Array:
        return without(text, matches_any(text, self.nulls))

    def _failure(self, key: str, why: str | pa.Array, rows: Ints, reading: Reading) -> Failure:
        message = f"{self.name} {why}" if isinstance(why, str) else pc.binary_join_element_wise(self.name, why, " ")
        return Failure(self.reason, rows, message, f"{self.name}.{key}", self.name, reading.as_read.at(rows))


def _before_and_after(before: Cells, after: Cells, row: int) -> tuple[str | None, str | None]:
    rows = np.array([row])
    return before.at(rows)[0].as_py(), after.at(rows)[0].as_py()
