"""Turns failures into counters, examples and quarantine rows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqmap.arrays import Flags, Ints, as_text
from dqmap.counters import Tally
from dqmap.formats.jsonl_writer import as_json
from dqmap.formats.source import Block
from dqmap.mapper import Change, Failure
from dqmap.runtime.linesets import LineSet
from dqmap.runtime.spill import Spill, SpillWriter
from dqmap.storage import Location

FORMAT_VERSION = 1
SCHEMA = pa.schema(
    {
        "file": pa.string(),
        "line": pa.int64(),
        "offset": pa.int64(),
        "reason": pa.string(),
        "rules": pa.list_(pa.string()),
        "column": pa.string(),
        "value": pa.string(),
        "message": pa.string(),
        "raw": pa.string(),
        "raw_bytes": pa.binary(),
    }
)
EXAMPLES = 10  # per reason, check or repair
EXAMPLE_CHARACTERS = 500
EXAMPLE_CELLS = 16


@dataclass(frozen=True)
class Example:
    """A record that was `rejected`, `kept` in spite of a failure, or `repaired`. Sensitive text is left out."""

    outcome: str
    name: str  # the reason of a reject; else the id of the check or repair
    file: str
    line: int
    column: str | None = None
    value: str | None = None
    message: str = ""
    raw: str | None = None
    repaired_to: str | None = None
    rule: str | None = None  # the id of the check that a reject failed first
    cells: tuple[tuple[str, str | None], ...] = ()  # as read, by column; of a wide record, those near `column`


def first_examples(examples: Iterable[Example]) -> list[Example]:
    seen: Counter[tuple[str, str]] = Counter()
    first = []
    for example in examples:
        seen[example.outcome, example.name] += 1
        if seen[example.outcome, example.name] <= EXAMPLES:
            first.append(example)
    return first


class Accountant:
    """Gives each record of a split its one outcome."""

    def __init__(self, file: str, tally: Tally, sensitive: frozenset[str], spill: SpillWriter | None) -> None:
        self.file, self.tally, self.sensitive, self.spill = file, tally, sensitive, spill
        self.examples: list[Example] = []
        self.rejected_lines: list[LineSet] = []
        self.shown: Counter[tuple[str, str]] = Counter()

    def settle(self, block: Block, failures: Sequence[Failure], changes: Sequence[Change], surviving: Flags) -> None:
        """`failures` and `changes` name rows of the block's batch."""
        tally = self.tally
        clean = int(np.count_nonzero(surviving))
        tally.records.update(read=block.read, skipped=sum(block.skipped.values()), clean=clean)
        tally.counters.update(block.skipped)
        for failure in failures:
            if failure.rule:
                tally.failures[failure.rule] += len(failure.rows)
                if failure.kept:
                    self._note_kept(block, failure, failure.rule, np.flatnonzero(surviving[failure.rows]))
        if changes:
            self._note_repairs(block, changes, surviving)
        if block.broken or clean < len(surviving):
            numbered = [replace(failure, rows=block.numbers[failure.rows]) for failure in failures]
            self._reject(block, [*block.broken, *numbered])

    def _reject(self, block: Block, failures: list[Failure]) -> None:
        size = max(int(failure.rows[-1]) for failure in failures) + 1
        first = np.full(size, -1, np.min_scalar_type(-len(failures)))  # by record number
        for index, failure in reversed(list(enumerate(failures))):
            if not failure.kept:
                first[failure.rows] = index
        named: list[tuple[Failure, Ints]] = []  # each failure, with the entries where it is the record's first
        for index, failure in enumerate(failures):
            if failure.kept:
                continue
            owners = first[failure.rows]
            for owner in np.flatnonzero(shares := np.bincount(owners)):
                self.tally.causes[failures[owner].reason, failure.rule or failure.reason] += int(shares[owner])
            named.append((failure, entries := np.flatnonzero(owners == index)))
            self.tally.counters[failure.reason] += len(entries)
            self.tally.records["rejected"] += len(entries)
        self.rejected_lines.append(LineSet.of(block.places.lines(np.flatnonzero(first >= 0))))
        shown = [(failure, entries[: self._room("rejected", failure.reason)]) for failure, entries in named]
        if any(len(entries) for _, entries in shown):
            for row in self._samples(block, shown):
                self._show("rejected", row["reason"], row)
        if self.spill:
            self.spill.write(_rows(block, named, failures))

    def _note_kept(self, block: Block, failure: Failure, rule: str, entries: Ints) -> None:
        self.tally.kept[rule] += len(entries)
        if len(entries := entries[: self._room("kept", rule)]):
            for row in self._samples(block, [(replace(failure, rows=block.numbers[failure.rows]), entries)]):
                self._show("kept", rule, row)

    def _note_repairs(self, block: Block, changes: Sequence[Change], surviving: Flags) -> None:
        changed = np.zeros(len(surviving), bool)
        for change in changes:
            rows = change.rows[surviving[change.rows]]
            changed[rows] = True
            self.tally.repairs[change.rule] += len(rows)
            rows = rows[: self._room("repaired", change.rule)]
            for row, line in zip(rows.tolist(), block.places.lines(block.numbers[rows]).tolist(), strict=True):
                before, after = change.show(row)
                self._show("repaired", change.rule, {"line": line, "column": change.column, "value": before}, after)
        self.tally.records["repaired"] += int(np.count_nonzero(changed))

    def _samples(self, block: Block, named: Sequence[tuple[Failure, Ints]]) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = _rows(block, named, []).to_pylist()
        rules = {int(n): failure.rule or failure.reason for failure, entries in named for n in failure.rows[entries]}
        for row, number in zip(rows, numbers := sorted(rules), strict=True):
            row["rule"] = rules[number]
        if not self.sensitive and len(block.numbers):
            _add_cells(rows, block, np.array(numbers))
        return rows

    def _room(self, outcome: str, name: str) -> int:
        return EXAMPLES - self.shown[outcome, name]

    def _show(self, outcome: str, name: str, row: dict[str, Any], repaired_to: str | None = None) -> None:
        if not self._room(outcome, name):
            return
        self.shown[outcome, name] += 1
        hidden = row["column"] in self.sensitive
        value, repaired_to = (None, None) if hidden else (_short(row["value"]), _short(repaired_to))
        raw = None if self.sensitive else _short(row.get("raw"))
        line, message = int(row["line"] or 0), row.get("message") or ""
        details = row["column"], value, message, raw, repaired_to, row.get("rule"), row.get("cells", ())
        self.examples.append(Example(outcome, name, self.file, line, *details))


def _add_cells(rows: Sequence[dict[str, Any]], block: Block, numbers: Ints) -> None:
    """`rows` are the records with these `numbers`. A broken one is not in the batch, and gets no cells."""
    places = np.searchsorted(block.numbers, numbers).clip(max=len(block.numbers) - 1)
    names, texts = block.batch.schema.names, dict[str, list[str | None]]()
    for index in np.flatnonzero(block.numbers[places] == numbers).tolist():
        column = rows[index]["column"]
        middle = names.index(column) if column in names else 0
        start = max(min(middle - EXAMPLE_CELLS // 2, len(names) - EXAMPLE_CELLS), 0)
        near = names[start : start + EXAMPLE_CELLS]
        for name in near:
            if name not in texts:
                texts[name] = _texts(block.batch[name].take(places))
        rows[index]["cells"] = tuple((name, _short(texts[name][index])) for name in near)


def _texts(values: pa.Array) -> list[str | None]:
    is_tree = pa.types.is_nested(values.type) and not pa.types.is_union(values.type)
    return list((as_json(values) if is_tree else as_text(values)).to_pylist())


def _short(text: str | None) -> str | None:
    return text if text is None or len(text) <= EXAMPLE_CHARACTERS else text[:EXAMPLE_CHARACTERS] + "…"


def _rows(block: Block, named: Sequence[tuple[Failure, Ints]], failures: Sequence[Failure]) -> pa.RecordBatch:
    """Quarantine rows without their file, in input order. Text that repeats stays a dictionary."""
    named = [(failure, entries) for failure, entries in named if len(entries)]
    numbers = np.concatenate([failure.rows[entries] for failure, entries in named])
    order = np.argsort(numbers, kind="stable")
    numbers = numbers[order]
    owners = np.repeat(np.arange(len(named), dtype=np.int32), [len(entries) for _, entries in named])[order]
    messages, values = [], []
    for failure, entries in named:
        if isinstance(failure.message, str):
            messages.append(pa.DictionaryArray.from_arrays(np.zeros(len(entries), np.int32), [failure.message]))
        else:
            messages.append(pc.dictionary_encode(failure.message.take(entries)))
        values.append(
            pa.nulls(len(entries), pa.string()) if failure.values is None else as_text(failure.values.take(entries))
        )
    offsets, (raw, raw_bytes) = block.places.offsets(numbers), block.places.raw(numbers)
    return pa.record_batch(
        {
            "line": pa.array(block.places.lines(numbers), pa.int64()),
            "offset": pa.nulls(len(numbers), pa.int64()) if offsets is None else pa.array(offsets, pa.int64()),
            "reason": _labels([failure.reason for failure, _ in named], owners),
            "rules": _rule_lists(numbers, failures),
            "column": _labels([failure.column for failure, _ in named], owners),
            "value": pa.concat_arrays(values).take(order),
            "message": pa.concat_arrays(messages).take(order),
            "raw": raw,
            "raw_bytes": pa.nulls(len(numbers), pa.binary()) if raw_bytes is None else raw_bytes,
        }
    )


def _labels(labels: list[str | None], picks: Ints) -> pa.Array:
    return pa.array(labels, pa.string()).dictionary_encode().take(picks)


def _rule_lists(numbers: Ints, failures: Sequence[Failure]) -> pa.Array:
    checks = [failure for failure in failures if failure.rule]
    failed = np.concatenate([numbers[:0], *(failure.rows for failure in checks)])
    which = np.repeat(np.arange(len(checks)), [len(failure.rows) for failure in checks])
    size = max(int(numbers[-1]), int(failed.max(initial=0))) + 1
    place_of = np.full(size, -1, np.min_scalar_type(-len(numbers)))
    place_of[numbers] = np.arange(len(numbers))
    places = place_of[failed]
    places, which = places[places >= 0], which[places >= 0]
    offsets = np.append(0, np.cumsum(np.bincount(places, minlength=len(numbers)))).astype(np.int32)
    ids = pa.array([failure.rule for failure in checks], pa.string())
    return pa.ListArray.from_arrays(offsets, ids.take(which[np.argsort(places, kind="stable")]))


def placed(spill: Spill, file: str, lines_before: int) -> Iterator[pa.RecordBatch]:
    """A split's rejects with their file, and with line numbers that count from the top of it."""
    for batch in spill:
        files = _labels([file], np.zeros(batch.num_rows, np.int32))
        yield batch.set_column(0, "line", pc.add(batch["line"], lines_before)).add_column(0, "file", files)


def read_quarantine(parts: Iterable[Location]) -> Iterator[pa.RecordBatch]:
    import pyarrow.parquet as pq

    for part in parts:
        with part.open() as file:
            reader = pq.ParquetFile(file)
            for group in range(reader.num_row_groups):
                yield from reader.read_row_group(group, use_threads=False).cast(SCHEMA).to_batches()
