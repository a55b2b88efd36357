"""Runs the `tests` of a rules file: each row goes through the same Mapper as a job's rows do."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC
from enum import Enum
from typing import Any, cast

import numpy as np
import pyarrow as pa

from dqmap.arrays import NO_ROWS, Flags, Ints
from dqmap.config import Invalid, within
from dqmap.counters import Clocked
from dqmap.errors import DqmapError, UsageError, listing, suggest
from dqmap.mapper import Change, Context, Failure, Spelling, Split
from dqmap.rules.cells import Cells
from dqmap.rules.compiled import Rules, RulesSource, load_document
from dqmap.rules.evaluator import RulesMapper
from dqmap.rules.kinds import POINT
from dqmap.rules.model import RulesSpec, TestSpec
from dqmap.rules.rows import plain_column
from dqmap.rules.typed import spelled
from dqmap.usercode import describe_exception


@dataclass(frozen=True)
class Outcome:
    file: str
    line: int | None
    name: str
    problems: list[str]  # none if the test passed


def run_tests(source: RulesSource, params: Mapping[str, str] | None = None) -> list[Outcome]:
    """Raises `UsageError` for a mistake in the rules or in a test."""
    document, outcomes = load_document(source), []
    bound: dict[object, Rules] = {}
    if not (tests := document.parse(RulesSpec).tests):
        Rules(document, params or {})
    for place, test in enumerate(tests):
        given = {**(params or {}), **test.params}
        if (setting := (test.now, *given.items())) not in bound:
            bound[setting] = Rules(document, given, test.now and test.now.replace(tzinfo=test.now.tzinfo or UTC))
        with document.locating(), within("tests", place):
            problems = list(_problems(test, bound[setting], given))
        outcomes.append(
            Outcome(document.name, document.lines.get(("tests", place)), test.name or f"test {place + 1}", problems)
        )
    return outcomes


def _problems(test: TestSpec, rules: Rules, params: Mapping[str, str]) -> Iterator[str]:
    inputs = [column.name for column in rules.program.inputs]
    _check_names("row", "column", test.row, inputs)
    _check_names("expect", "column", test.expect or (), rules.schema.names)
    _check_names("reason", "reason", [test.reason] if test.reason else [], rules.metrics)
    _check_names("fails", "check", test.fails or (), rules.checks)
    row = {name: pa.array([test.row.get(name)], pa.string()) for name in inputs}
    ctx = _OneRow(pa.record_batch(row or {"": pa.nulls(1)}), params, Spelling(rules.spec.input.delimiter or ","))
    try:
        RulesMapper(rules.program, checks_layout=False).run(cast(Context, ctx))
    except DqmapError as error:
        raise UsageError(f"{rules.name}: {error}") from None
    except Exception as error:
        if not rules.runs_python:
            raise
        yield f"the stage raised {describe_exception(error, with_message=not rules.sensitive)}"
        return
    first = next((failure for failure in ctx.failures if not failure.kept), None)
    expects_reject = test.reason or (test.fails and test.expect is None and first)
    if first and (not expects_reject or test.reason not in (None, first.reason)):
        why = first.message if isinstance(first.message, str) else first.message[0].as_py()
        yield f"expected {test.reason or 'a clean row'}, got {first.reason}: {why}"
    elif test.reason and not first:
        yield f"expected {test.reason}, got a clean row"
    failed = dict.fromkeys(failure.rule for failure in ctx.failures if failure.rule)
    if test.fails is not None and set(test.fails) != set(failed):
        yield f"expected to fail [{listing(test.fails)}], failed [{listing(failed)}]"
    for name, text in {}.items() if first else (test.expect or {}).items():
        value = Cells.encoded(ctx.written[name]).array()
        if value.to_pylist() != [wanted := _expected(rules, name, text)]:
            hidden = name in rules.sensitive and not rules.program.columns[name].mask
            got = "another value" if hidden else repr(spelled(value)[0].as_py()) if not value.null_count else "null"
            yield f"{name}: expected {'null' if wanted is None else 'a value' if hidden else repr(text)}, got {got}"


def _expected(rules: Rules, name: str, text: str | None) -> object:
    """An expected value is written in the standard spelling of its type."""
    column = rules.program.columns[name]
    if text is None or column.output_type == pa.string():
        return text
    reading = plain_column(column, nulls=[""]).read(Cells(pa.array([text])), POINT)
    if reading.failures:
        raise Invalid(f"is not of the type {column.type.key}, in its standard spelling", "expect", name)
    return reading.cells.values[0].as_py()


def _check_names(key: str, noun: str, names: Collection[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise Invalid(f"unknown {noun} '{name}'; {suggest(name, known)}", key)


class _OneRow:
    """As much of a Context as the rules use."""

    split, wants_rows = Split("test", 0, 0), True

    def __init__(self, batch: pa.RecordBatch, config: Mapping[str, str], spelling: Spelling) -> None:
        self.batch, self.config, self.spelling, self.cache = batch, config, spelling, dict[str, str]()
        self.failures, self.clocks = list[Failure](), set[Clocked]()

    def batches(self) -> Iterator[pa.RecordBatch]:
        yield self.batch

    def write(self, batch: pa.RecordBatch) -> None:
        self.written = batch

    def fail(self, failure: Failure) -> None:
        self.failures += [failure] * len(failure.rows)

    def surviving(self) -> Flags:
        return np.array([all(failure.kept for failure in self.failures)])

    def keep_first(self, keys: Mapping[str, Any], kept: Collection[str] = ()) -> dict[str, Ints]:
        return dict.fromkeys(keys, NO_ROWS)

    def count(self, name: str | Enum, amount: int = 1) -> None:
        pass

    def repaired(self, change: Change) -> None:
        pass

    def progress(self) -> None:
        pass
