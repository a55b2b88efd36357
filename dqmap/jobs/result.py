"""What a job did. Every report is a view of this."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa

from dqmap.counters import TOTALS, Tally
from dqmap.errors import UsageError
from dqmap.gates import Status, Verdict
from dqmap.jobs.spread import Spread
from dqmap.mapper import Split
from dqmap.runtime import quarantine
from dqmap.runtime.quarantine import Example
from dqmap.storage import Location

# Joins the verdicts of a run that would otherwise only have warned.
FAILED_ON_WARNING = Verdict("--fail-on warn", "failed", "is set, and this run has a warning")


@dataclass(frozen=True)
class FileNote:
    file: str
    message: str


@dataclass(frozen=True)
class PastRun:
    run_id: str  # starts with its time, in UTC
    status: Status
    records: dict[str, int]


@dataclass(repr=False)
class Result:
    run_id: str
    status: Status
    tally: Tally
    gates: list[Verdict]
    errors: list[FileNote]  # the unreadable files
    warnings: list[FileNote]
    splits: list[tuple[Split, Tally]]
    examples: list[Example]
    rules: str | None = None
    output: Location | None = None
    parts: list[Location] = field(default_factory=list)  # published by this run
    quarantine: list[Location] | None = None  # None if the rejects were only counted
    published: bool = False
    history: list[PastRun] = field(default_factory=list)  # this job's latest runs before this one, oldest first
    runtime: dict[str, Any] = field(default_factory=dict)
    checks: Mapping[str, str] = field(default_factory=dict)  # the `on_fail` of every check in the rules, by id
    spreads: dict[str, Spread] = field(default_factory=dict)  # by file
    by_rules: dict[str, "Result"] = field(default_factory=dict)  # the jobs that this sums up, if there were several
    find_clean: Callable[[], pa.Table] | None = None  # if `parts` do not hold the clean rows as they are
    display: Callable[["Result"], str] | None = None  # as HTML

    def __repr__(self) -> str:
        return f"<dqmap.Result {self.status}: {', '.join(f'{n:,} {name}' for name, n in self.records.items())}>"

    def _repr_html_(self) -> str | None:
        return self.display(self) if self.display else None

    @property
    def passed(self) -> bool:
        """True for a run that only warned, too."""
        return self.status != "failed"

    @property
    def records(self) -> dict[str, int]:
        return {name: self.tally.records[name] for name in TOTALS}

    @property
    def counters(self) -> Counter[str]:
        return _largest_first(self.tally.counters)

    @property
    def failures(self) -> Counter[str]:
        return _largest_first(self.tally.failures)

    @property
    def repairs(self) -> Counter[str]:
        return _largest_first(self.tally.repairs)

    @cached_property
    def clean(self) -> pa.Table:
        """This run's clean rows, repaired and typed, in input order."""
        import pyarrow.parquet as pq

        if self.find_clean:
            return self.find_clean()
        if not self.parts or not all(part.exists() for part in self.parts):
            raise UsageError("this run published no rows, or they have been replaced since")
        if self.output and not self.parts[0].name.endswith(".parquet"):
            raise UsageError(f"this run's rows are not in Parquet; read them from {self.output}")
        return pa.concat_tables(pq.ParquetFile(part.path, filesystem=part.system).read() for part in self.parts)

    @property
    def rejects(self) -> pa.Table:
        return pa.Table.from_batches(self.reject_batches(), quarantine.SCHEMA)

    def reject_batches(self) -> Iterator[pa.RecordBatch]:
        """The rejects in input order, without holding them all in memory."""
        if self.quarantine is None:
            raise UsageError("this run counted its rejects without keeping them")
        return quarantine.read_quarantine(self.quarantine)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "status": self.status,
            "run_id": self.run_id,
            "rules": self.rules,
            "output": self.output and self.output.name,
            "published": self.published,
            "records": self.records,
            "counters": self.counters,
            "failures": self.failures,
            "repairs": self.repairs,
            "gates": [asdict(verdict) for verdict in self.gates],
            "errors": [asdict(note) for note in self.errors],
            "warnings": [asdict(note) for note in self.warnings],
            "examples": [{key: value for key, value in vars(one).items() if key != "cells"} for one in self.examples],
            "splits": [
                {**vars(split), "read": tally.records["read"], "counters": _largest_first(tally.counters)}
                for split, tally in self.splits
            ],
            "runtime": self.runtime,
            **({"by_rules": {name: job.to_dict() for name, job in self.by_rules.items()}} if self.by_rules else {}),
        }


def _largest_first(counts: Counter[str]) -> Counter[str]:
    return Counter(dict(sorted(((name, n) for name, n in counts.items() if n), key=lambda item: (-item[1], item[0]))))
