"""Sets of line numbers, small enough for a task to return however many it holds."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dqmap.arrays import Ints


@dataclass(frozen=True)
class LineSet:
    """A compressed bitmap. A task cannot count by stretch of the file, not knowing its own first line."""

    first: int
    span: int
    packed: bytes

    @classmethod
    def of(cls, lines: Ints) -> "LineSet":
        """`lines` ascend, and there is at least one."""
        first = int(lines[0])
        marks = np.zeros(int(lines[-1]) - first + 1, bool)
        marks[lines - first] = True
        return cls(first, len(marks), pa.compress(np.packbits(marks), "zstd", asbytes=True))

    def lines(self) -> Ints:
        bits = np.frombuffer(pa.decompress(self.packed, (self.span + 7) // 8, "zstd"), np.uint8)
        return np.flatnonzero(np.unpackbits(bits).view(bool)) + self.first
