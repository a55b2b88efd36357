"""The rules about rows, bound to one another: which columns there are, and what runs in which order."""

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from dqmap.config import Invalid, within
from dqmap.counters import BROKEN, GOOD, SKIPPED
from dqmap.errors import suggest
from dqmap.formats.columns import fold
from dqmap.rules.column import Column
from dqmap.rules.column_spec import ColumnSpec
from dqmap.rules.lookups import Lookup
from dqmap.rules.model import RulesSpec
from dqmap.rules.stage import Stage
from dqmap.rules.unique import bind_keys

if TYPE_CHECKING:
    from dqmap.rules.sql.engine import Clock
    from dqmap.rules.sql.expression import Binder
    from dqmap.rules.sql.steps import Computation, RowCheck


class Program:
    """Raises `Invalid`."""

    def __init__(self, spec: RulesSpec, folder: Path, params: Mapping[str, str], now: datetime) -> None:
        self.spec, self.options = spec, spec.input
        self.columns: dict[str, Column] = {}  # every one, in the order of the output
        self.sensitive: set[str] = set()
        self.lookups: list[Lookup] = []
        self.computations: list[Computation] = []
        self.checks: list[RowCheck] = []
        self.clock: Clock | None = None  # only rules with SQL have one
        self._spellings: dict[str, str] = {}
        for name, column in spec.columns.items():
            with within("columns", name):
                read_as = _without_checks(column) if name in spec.compute else column
                self._add(Column(name, read_as, spec.input), column.aliases)
        self.inputs = list(self.columns.values())
        for name, lookup in spec.lookups.items():
            with within("lookups", name):
                self._add_lookup(Lookup(name, lookup, self.columns, folder))
        if spec.compute or spec.checks:
            self._bind_sql(params, now)
        with within("stage"):
            self.stage = Stage(spec.stage, folder) if spec.stage else None
        self.keys = bind_keys(spec.unique, self.columns)
        with within("layout"):
            self._check_layout()

    def _check_layout(self) -> None:
        for name in filter(None, self.spec.layout.order):
            if name not in self.spec.columns:
                raise Invalid(f"unknown column '{name}'; {suggest(name, self.spec.columns)}", "order")
        if self.spec.layout.model_fields_set and self.options.extra_columns == "drop":
            raise Invalid("cannot count columns that `extra_columns: drop` leaves unread")

    def _add(self, column: Column, aliases: tuple[str, ...] = (), sources: tuple[str, ...] = ()) -> None:
        for spelled in (column.name, *aliases):
            if (owner := self._spellings.setdefault(fold(spelled), column.name)) != column.name:
                raise Invalid(f"in a header, '{spelled}' could not be told from '{owner}'")
        with within("reason"):
            _check_reason(column.reason)
        self.columns[column.name] = column
        if column.sensitive or (column.spec.sensitive is None and self.sensitive.intersection(sources)):
            self.sensitive.add(column.name)

    def _add_lookup(self, lookup: Lookup) -> None:
        with within("reason"):
            _check_reason(lookup.reason)
        self.lookups.append(lookup)
        for column in lookup.added:
            with within("add", column.name):
                if column.name in self.columns:
                    raise Invalid(
                        f"the row already has a column '{column.name}'; give an added column its keys here, "
                        f"or another name, as in `add: {{other_{column.name}: {{aliases: {column.name}}}}}`"
                    )
                self._add(column, sources=lookup.key)

    def _bind_sql(self, params: Mapping[str, str], now: datetime) -> None:
        from dqmap.rules.sql.engine import Clock, Engine
        from dqmap.rules.sql.expression import Binder
        from dqmap.rules.sql.steps import RowCheck

        self.clock = Clock.of(now, [column.type.arrow for column in self.columns.values()])
        binder = Binder(Engine(self.clock), params)
        self._bind_computations(binder)
        types = {name: column.type.arrow for name, column in self.columns.items()}
        for name, check in self.spec.checks.items():
            with within("checks", name):
                _check_reason(name)
                with within("counter"):
                    if check.counter in (GOOD, *SKIPPED, *BROKEN, *self.spec.checks, *self.reasons):
                        raise Invalid(f"{check.counter} counts something else; choose another name")
                self.checks.append(RowCheck(name, check, binder, types))

    def _bind_computations(self, binder: "Binder") -> None:
        from dqmap.rules.sql.steps import Computation, typed_like

        before, expressions = dict(self.columns), {}
        types = {name: column.type.arrow for name, column in before.items()}
        for name, text in self.spec.compute.items():
            with within("compute", name):
                expressions[name] = binder.bind(text, types, later=self.spec.compute)
        read = {name for one in expressions.values() for name in one.reads}
        read.update(name for lookup in self.lookups for name in (*lookup.key, *lookup.spec.add))
        # A computed column comes from the file only if something reads it first.
        self.inputs = [column for column in self.inputs if column.name in read or column.name not in expressions]
        for name, expression in expressions.items():
            spec = self.spec.columns.get(name) or (before[name].spec if name in before else ColumnSpec())
            with within("compute", name):
                spec = typed_like(expression, spec)
                masked = [source for source in expression.reads if before[source].mask]
                if masked and not (spec.mask or spec.drop or spec.sensitive is False):
                    raise Invalid(
                        f"it is computed from the masked column '{masked[0]}', so it could give that away; under "
                        f"`columns`, give '{name}' a `mask` of its own, or `sensitive: false`"
                    )
            with within("columns", name):
                column = Column(name, spec, self.options)
            with within("compute", name):
                self._add(column, sources=expression.reads)
                self.computations.append(Computation(expression, column, rewrites=name in read))

    @property
    def reasons(self) -> list[str]:
        return [*(column.reason for column in self.columns.values()), *(lookup.reason for lookup in self.lookups)]


def _without_checks(spec: ColumnSpec) -> ColumnSpec:
    """A computed column's checks are for its result, which may be of another type than text."""
    if "type" in spec.model_fields_set:
        return spec
    keys = ("aliases", "optional", "repair", "nulls", "default", "required", "reason", "on_fail", "mask", "sensitive")
    return ColumnSpec().model_copy(update={key: getattr(spec, key) for key in keys})


def _check_reason(reason: str) -> None:
    if reason in (GOOD, *SKIPPED):
        raise Invalid(f"{reason} counts records that are not rejects; choose another name")
