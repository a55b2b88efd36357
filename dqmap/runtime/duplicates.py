"""`unique` across all splits.

Map tasks write their parts as if no key repeated, and shuffle the keys. Reduce tasks find the repeats. Only the splits
that hold one are mapped again, this time knowing which rows to reject.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqmap.arrays import Ints
from dqmap.counters import DUPLICATE
from dqmap.mapper import Failure
from dqmap.runtime.attempt import Attempt
from dqmap.runtime.driver import Driver
from dqmap.runtime.shuffle import KeyShare, Shuffled, key_shares
from dqmap.runtime.spill import Spill, SpillWriter
from dqmap.storage import Location

_LINE_BITS = 40
_BATCH_ROWS = 8192


def row_ids(task: int, lines: Ints) -> Ints:
    """Job-wide, and ascending in input order."""
    return lines.astype(np.int64) + (task << _LINE_BITS)


@dataclass(frozen=True)
class Repeats:
    """Rows that repeat an earlier row's key for one check, as ascending batches of (row, first)."""

    rule: str
    spill: Spill
    spans: list[tuple[int, int]]  # each batch's first and last row
    tasks: frozenset[int]

    def between(self, low: int, high: int) -> "Repeats":
        places = [place for place, (first, last) in enumerate(self.spans) if first <= high and last >= low]
        return Repeats(self.rule, self.spill.only(places), [self.spans[place] for place in places], frozenset())


@dataclass(frozen=True)
class Duplicates:
    """What a map task needs to reject its duplicates."""

    repeats: Sequence[Repeats]
    files: pa.Array  # by task
    lines_before: Ints

    @property
    def tasks(self) -> frozenset[int]:
        return frozenset(chain.from_iterable(one.tasks for one in self.repeats))

    def of_task(self, task: int) -> "Duplicates":
        low, high = task << _LINE_BITS, ((task + 1) << _LINE_BITS) - 1
        return Duplicates(
            [one.between(low, high) for one in self.repeats if task in one.tasks], self.files, self.lines_before
        )

    def failure(self, rule: str, key: Mapping[str, pa.Array], ids: Ints) -> Failure:
        """Of a batch whose rows have `ids`."""
        low, high = int(ids[0]), int(ids[-1])
        later, first = _pairs(one.between(low, high).spill for one in self.repeats if one.rule == rule)
        inside = np.flatnonzero((later >= low) & (later <= high))
        inside = inside[np.argsort(later[inside])]
        rows, tasks = np.searchsorted(ids, later[inside]), first[inside] >> _LINE_BITS
        lines = pa.array(self.lines_before[tasks] + (first[inside] & ((1 << _LINE_BITS) - 1))).cast(pa.string())
        start = f"{' + '.join(key)} repeats that of "
        message = pc.binary_join_element_wise(start, self.files.take(tasks), ":", lines, "")
        column = next(iter(key))
        return Failure(DUPLICATE, rows, message, rule, column, key[column].take(rows))


def find_repeats(
    keys: Mapping[str, Sequence[Shuffled]], lenient: Collection[str], driver: Driver, scratch: Location
) -> list[Repeats]:
    """The checks in `lenient` reject nothing, so they have no bearing on the others."""
    tasks = [
        partial(_reduce, rule, share, scratch) for rule, shuffled in keys.items() for share in key_shares(shuffled)
    ]
    found = [repeats for repeats in driver.run_all("unique", tasks) if repeats.spans]
    rejecting = [repeats for repeats in found if repeats.rule not in lenient]
    if len({repeats.rule for repeats in rejecting}) > 1:
        [rejecting] = driver.run_all("reconcile", [partial(_reconcile, rejecting, scratch)])
    return [*rejecting, *(repeats for repeats in found if repeats.rule in lenient)]


def _reduce(rule: str, share: KeyShare, scratch: Location, attempt: Attempt) -> Repeats:
    return _stored(rule, ((later, first) for _, later, first in share.repeats(attempt)), scratch / attempt.file_stem())


def _reconcile(found: Sequence[Repeats], scratch: Location, attempt: Attempt) -> list[Repeats]:
    """With several keys, the first row for one may be a duplicate by another. The next good row takes its place."""
    rules = list(dict.fromkeys(repeats.rule for repeats in found))
    pairs = [_pairs(repeats.spill for repeats in found if repeats.rule == rule) for rule in rules]
    later, first = (np.concatenate(side) for side in zip(*pairs, strict=True))
    checks = np.repeat(np.arange(len(rules)), [len(rows) for rows, _ in pairs])
    order = np.argsort(later, kind="stable")
    later, first, checks = later[order], first[order], checks[order]

    in_doubt = np.isin(first, later)
    rejected = set(np.intersect1d(later[~in_doubt], np.append(first[in_doubt], later[in_doubt])).tolist())
    holders: dict[tuple[int, int], int] = {}  # by check and first row, if that row was rejected
    entries = np.flatnonzero(in_doubt)
    for row_entries in np.split(entries, np.flatnonzero(np.diff(later[entries])) + 1) if len(entries) else ():
        row, groups = int(later[row_entries[0]]), [(int(checks[entry]), int(first[entry])) for entry in row_entries]
        held = [holders.get(group, -1) if group[1] in rejected else group[1] for group in groups]
        first[row_entries] = held
        if max(held) >= 0:
            rejected.add(row)
        elif row not in rejected:
            holders |= dict.fromkeys(groups, row)
    stands = [(checks == check) & (first >= 0) for check in range(len(rules))]
    return [
        _stored(rule, [(later[mask], first[mask])], scratch / attempt.file_stem())
        for rule, mask in zip(rules, stands, strict=True)
    ]


def _stored(rule: str, chunks: Iterable[tuple[Ints, Ints]], location: Location) -> Repeats:
    writer, spans, tasks = SpillWriter(location), [], set()
    for later, first in chunks:
        for start in range(0, len(later), _BATCH_ROWS):
            rows = later[start : start + _BATCH_ROWS]
            writer.write(pa.record_batch({"row": rows, "first": first[start : start + _BATCH_ROWS]}))
            spans.append((int(rows[0]), int(rows[-1])))
            tasks.update(pa.array(rows >> _LINE_BITS).unique().to_pylist())
    return Repeats(rule, writer.close(), spans, frozenset(tasks))


def _pairs(spills: Iterable[Spill]) -> tuple[Ints, Ints]:
    batches, nothing = list(chain.from_iterable(spills)), np.empty(0, np.int64)
    later, first = (np.concatenate([nothing, *(batch.column(side).to_numpy() for batch in batches)]) for side in (0, 1))
    return later, first
