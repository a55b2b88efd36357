"""Where in each file the rejects lie."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from dqmap.runtime.linesets import LineSet


@dataclass(frozen=True)
class Stretch:
    first: int
    last: int
    rejects: int

    @property
    def share(self) -> float:
        return self.rejects / (self.last - self.first + 1)


@dataclass
class Spread:
    lines: int = 0
    rejected: list[LineSet] = field(default_factory=list)

    def stretches(self, most: int) -> list[Stretch]:
        """The file in up to `most` runs of lines, as equal as can be."""
        count = min(most, self.lines)
        bounds = 1 + np.arange(count + 1) * self.lines // max(count, 1)
        before = np.zeros(count + 1, np.int64)
        for some in self.rejected:
            before += np.searchsorted(some.lines(), bounds)
        return list(map(Stretch, bounds[:-1].tolist(), (bounds[1:] - 1).tolist(), np.diff(before).tolist()))


def spreads_of(splits: Iterable[tuple[str, int, Iterable[LineSet]]]) -> dict[str, Spread]:
    """By file. Takes each split's file, number of lines and rejected lines, in input order."""
    spreads: dict[str, Spread] = {}
    for file, lines, rejected in splits:
        spread = spreads.setdefault(file, Spread())
        spread.rejected += [replace(some, first=some.first + spread.lines) for some in rejected]
        spread.lines += lines
    return spreads
