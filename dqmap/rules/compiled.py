"""A rules file, checked as a whole and bound, before any data is read."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from dqmap.config import Document, Invalid, within
from dqmap.counters import GOOD, SKIPPED
from dqmap.formats.columns import Declared, Request, fold
from dqmap.gates import check_gates
from dqmap.mapper import Spelling
from dqmap.rules.column import Column
from dqmap.rules.evaluator import Evaluator, RulesMapper
from dqmap.rules.model import RulesSpec

RulesSource = str | os.PathLike[str] | Mapping[str, Any] | None


class Rules:
    """Sent to every task, so it must pickle."""

    def __init__(self, document: Document, params: Mapping[str, str]) -> None:
        self.name, self.spec = document.name, document.parse(RulesSpec)
        self.sensitive: frozenset[str] = frozenset()  # columns whose values are never shown
        self.aborting: frozenset[str] = frozenset()  # ids of the checks that fail the run
        self.unique: tuple[tuple[str, ...], ...] = ()  # the columns of each key
        self.files: tuple[Path, ...] = ()  # that the rules were read from, lookups included
        self.runs_python = False  # users' code, which belongs in a worker process
        with document.locating():
            self.columns = self._bind_columns()
            with within("gates"):
                check_gates(self.spec.gates, self.metrics, self.schema, self.sensitive)

    @classmethod
    def load(cls, source: RulesSource, params: Mapping[str, str] | None = None) -> "Rules":
        """From a file, from a mapping of the same shape, or with None the rules that judge structure alone."""
        if source is None or isinstance(source, Mapping):
            return cls(Document("rules", Path.cwd(), _as_typed(source or {})), params or {})
        rules = cls(Document.load(Path(source)), params or {})
        rules.files = (Path(source), *rules.files)
        return rules

    @property
    def schema(self) -> pa.Schema:
        """The output's columns, before any undeclared ones."""
        return pa.schema([(column.name, column.type.arrow) for column in self.columns])

    @property
    def metrics(self) -> list[str]:
        """The reasons, check ids and repair ids that these rules can count."""
        return [name for column in self.columns for name in (column.reason, *column.ids)]

    @property
    def request(self) -> Request:
        options = self.spec.input
        declared = tuple(Declared(c.name, c.type.arrow, c.spec.aliases, c.spec.optional) for c in self.columns)
        refused = ""
        if options.extra_columns == "fail":
            refused = "the rules allow none"
        elif options.extra_columns is None and self.sensitive:
            refused = "they may be as sensitive as some that the rules protect"
        return Request(options, declared, refused, passes=self._passes)

    def mapper(self) -> RulesMapper:
        return RulesMapper(Evaluator(self.columns, self.spec.input))

    def _passes(self, batch: pa.RecordBatch, spelling: Spelling) -> bool:
        return self.mapper().evaluator.passes(batch, spelling)

    def _bind_columns(self) -> list[Column]:
        columns, owners = [], dict[str, str]()
        for name, spec in self.spec.columns.items():
            with within("columns", name):
                for spelled in (name, *spec.aliases):
                    if owners.setdefault(fold(spelled), name) != name:
                        raise Invalid(f"in a header, '{spelled}' could not be told from '{owners[fold(spelled)]}'")
                columns.append(column := Column(name, spec, self.spec.input))
                if column.reason in (GOOD, *SKIPPED):
                    raise Invalid(f"{column.reason} counts records that are not rejects; choose another", "reason")
        return columns


def _as_typed(value: Any) -> Any:
    """Python data as YAML gives it: every scalar is text."""
    if isinstance(value, Mapping):
        return {str(key): _as_typed(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_typed(item) for item in value]
    return None if value is None else str(value).lower() if isinstance(value, bool) else str(value)
