"""What a task counted. Tallies add up in any grouping, so a job's is the sum of its splits'."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from enum import Enum

from dqmap.errors import RunError

GOOD = "GOOD"
HEADER, TITLE, BLANK, COMMENT, FOOTER = SKIPPED = ("HEADER", "TITLE", "BLANK", "COMMENT", "FOOTER")
BAD_QUOTES, WRONG_FIELDS, BAD_ENCODING, BAD_JSON = BROKEN = ("BAD_QUOTES", "WRONG_FIELDS", "BAD_ENCODING", "BAD_JSON")
DUPLICATE = "DUPLICATE"
TOTALS = ("read", "clean", "rejected", "skipped", "repaired")
MAX_COUNTERS = 1000  # that users' code may name in one job

Clocked = tuple[str, bool]  # a timestamp column with no zone, and whether a value of it came with an offset


def counter_name(name: str | Enum) -> str:
    return name.name if isinstance(name, Enum) else str(name)


def too_many_counters(example: str) -> RunError:
    return RunError(
        f"more than the limit of {MAX_COUNTERS:,} counters, such as '{example[:40]}'; "
        "to count by a value of the data, write rows or use a Reducer"
    )


@dataclass
class Tally:
    records: Counter[str] = field(default_factory=Counter)  # by total
    counters: Counter[str] = field(default_factory=Counter)
    failures: Counter[str] = field(default_factory=Counter)  # by check id, whatever became of the row
    kept: Counter[str] = field(default_factory=Counter)  # the failures on rows that stayed
    repairs: Counter[str] = field(default_factory=Counter)  # by repair id, on rows that stayed
    causes: Counter[tuple[str, str]] = field(default_factory=Counter)  # rejects by reason and check id
    clocks: set[Clocked] = field(default_factory=set)  # in the clean rows

    @classmethod
    def of(cls, tallies: Iterable["Tally"]) -> "Tally":
        total, names = cls(), [part.name for part in fields(cls)]
        for tally in tallies:
            for name in names:
                getattr(total, name).update(getattr(tally, name))
        return total

    @property
    def rows(self) -> int:
        return self.records["clean"] + self.records["rejected"]

    @property
    def balances(self) -> bool:
        return self.records["read"] == self.rows + self.records["skipped"]
