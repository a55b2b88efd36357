"""A rules file, checked as a whole and bound, before any data is read."""

import os
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from dqmap.config import Document, within
from dqmap.formats.columns import Declared, Request
from dqmap.formats.options import InputOptions
from dqmap.gates import check_gates
from dqmap.mapper import BatchMapper, Spelling
from dqmap.rules.evaluator import Evaluator, RulesMapper
from dqmap.rules.model import RulesSpec
from dqmap.rules.program import Program
from dqmap.rules.unique import KeyMapper, published_columns

RulesSource = str | os.PathLike[str] | Mapping[str, Any] | None


class Rules:
    """Sent to every task, so it must pickle."""

    def __init__(self, document: Document, params: Mapping[str, str], now: datetime | None = None) -> None:
        self.name, self.spec = document.name, document.parse(RulesSpec)
        with document.locating():
            self.program = program = Program(self.spec, document.folder, params, now or datetime.now(UTC))
            self.columns = list(program.columns.values())
            self.sensitive = frozenset(program.sensitive)  # columns whose values are never shown
            with within("gates"):
                check_gates(self.spec.gates, self.metrics, self.schema, self.sensitive)
            with within("output"):
                self.spec.output.check(self.schema)
        # The ids of the checks that fail the run.
        self.aborting = frozenset(rule for rule, on_fail in self.checks.items() if on_fail == "abort")
        self.unique = tuple(key.columns for key in program.keys)
        self.runs_python = bool(program.stage)  # users' code, which belongs in a worker process
        tables = [file for lookup in program.lookups for file in lookup.files]
        self.files: tuple[Path, ...] = (  # the local ones that the rules were read from
            *([program.stage.mapper.path] if program.stage else []),
            *(Path(file.location.path) for file in tables if file.location.is_local),
        )
        # Differs if the rules, their stage or a lookup file does, wherever that is.
        self.definition = repr((self.spec, program.stage and program.stage.mapper.source, tables)).encode()

    @classmethod
    def load(cls, source: RulesSource, params: Mapping[str, str] | None = None) -> "Rules":
        """From a file, from a mapping of the same shape, or with None the rules that judge structure alone."""
        rules = cls(load_document(source), {name: str(_as_typed(value)) for name, value in (params or {}).items()})
        if source is not None and not isinstance(source, Mapping):
            rules.files = (Path(source), *rules.files)
        return rules

    @property
    def schema(self) -> pa.Schema:
        """The output's columns, before any undeclared ones."""
        return pa.schema([(column.name, column.output_type) for column in self.columns if not column.spec.drop])

    @property
    def checks(self) -> dict[str, str]:
        """The `on_fail` of each check, by id."""
        program = self.program
        return {
            **{rule: column.spec.on_fail for column in self.columns for rule in column.check_ids},
            **{lookup.id: lookup.spec.on_fail for lookup in program.lookups},
            **{one.id: one.column.spec.on_fail for one in program.computations},
            **{check.id: check.spec.on_fail for check in program.checks},
            **{key.id: key.on_fail for key in program.keys},
        }

    @property
    def metrics(self) -> list[str]:
        """The reasons, counters, check ids and repair ids that these rules can count."""
        program = self.program
        ids = [*self.checks, *(name for column in self.columns for name in column.ids)]
        counters = [check.spec.counter for check in program.checks if check.spec.counter]
        return list(
            dict.fromkeys([*program.reasons, *ids, *counters, *(program.stage.counters if program.stage else ())])
        )

    @property
    def request(self) -> Request:
        options, inputs = self.spec.input, {column.name: column for column in self.program.inputs}
        # A file may hold a column that is declared and then computed afresh, as one of these rules' own parts does.
        names = self.spec.columns if options.header else inputs
        declared = tuple(
            Declared(name, column.type.arrow, column.spec.aliases, column.spec.optional or name not in inputs)
            for name in names
            for column in [inputs.get(name) or self.program.columns[name]]
        )
        refused = ""
        if options.extra_columns == "fail":
            refused = "the rules allow none"
        elif options.extra_columns is None and self.sensitive:
            refused = "they may be as sensitive as some that the rules protect"
        return Request(options, declared, refused, passes=self._passes)

    def mapper(self) -> RulesMapper:
        return RulesMapper(self.program)

    @property
    def key_mapper(self) -> Callable[[], BatchMapper]:
        """Claims the `unique` keys of rows that these rules published. Raises `UsageError` if those lack the keys."""
        return partial(KeyMapper, self.program.keys, published_columns(self.program.keys, self.program.columns))

    @property
    def key_request(self) -> Request:
        """What `key_mapper` asks of the published parts."""
        output, keyed = self.spec.output, {name for key in self.unique for name in key}
        stored = [field for field in self.schema if field.name not in output.partition_by]
        wanted = [field for field in self.schema if field.name in keyed] if output.header else stored
        options = InputOptions(header=output.header, delimiter=",", decimal_mark=".", extra_columns="drop")
        return Request(options, tuple(Declared(field.name, field.type) for field in wanted))

    def _passes(self, batch: pa.RecordBatch, spelling: Spelling) -> bool:
        return not Evaluator(self.program).judge(batch, spelling).rejected().all()


def load_document(source: RulesSource) -> Document:
    if source is None or isinstance(source, Mapping):
        return Document("rules", Path.cwd(), _as_typed(source or {}))
    return Document.load(Path(source))


def _as_typed(value: Any) -> Any:
    """Python data as YAML gives it: every scalar is text."""
    if isinstance(value, Mapping):
        return {str(key): _as_typed(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_typed(item) for item in value]
    return None if value is None else str(value).lower() if isinstance(value, bool) else str(value)
