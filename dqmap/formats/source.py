"""What every input format gives the runtime."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from dqmap.arrays import Ints
from dqmap.errors import UsageError
from dqmap.formats.files import InputFile
from dqmap.mapper import Failure, Spelling, Split

MAX_SPLITS = 200_000  # of one file: each is a task, with a part and counters of its own
ZERO_BYTES = "it is empty (zero bytes); was the export or upload cut short?"


class Places(ABC):
    """Where a block's records are and what they held, by ascending record numbers. Worked out only when asked."""

    @abstractmethod
    def lines(self, numbers: Ints) -> Ints:
        """From 1, counted from the split's first line. No two records share one."""

    def offsets(self, numbers: Ints) -> Ints | None:
        """In bytes, for the formats that have them."""
        return None

    @abstractmethod
    def raw(self, numbers: Ints) -> tuple[pa.Array, pa.Array | None]:
        """Each record as text; and, if text cannot hold some of them, the exact bytes of those."""


@dataclass(frozen=True)
class Block:
    """Some consecutive records. Each has a number, which rises through the block, perhaps with gaps."""

    read: int  # counted by the reader on its own, so that the accounts can be checked
    batch: pa.RecordBatch  # the well-formed records; a column is text, typed, or a sparse union of such
    numbers: Ints  # of each row of `batch`
    places: Places
    broken: Sequence[Failure] = ()  # by record number, no record in two of them
    skipped: Mapping[str, int] = field(default_factory=dict)


@dataclass
class Cursor:
    """How far the reading of a split went. Neighbouring cursors prove that no byte was lost or read twice."""

    began: int | None = None  # the first record's offset, if it was guessed or handed in; None if it is certain
    ended: int = 0  # the offset after the last record
    lines: int = 0
    above: Counter[str] = field(default_factory=Counter)  # records skipped outside any block, such as the header
    footer_rows: int | None = None  # the row count that the file's footer states


class Source(ABC):
    """An input file whose layout is known. It is sent to workers, so it holds nothing open."""

    file: InputFile
    schema: pa.Schema  # of its batches
    open_ended: bool = False  # batches may bring columns that `schema` lacks
    spelling: Spelling = Spelling()
    warnings: tuple[str, ...] = ()
    has_footer: bool = False  # some split must count a FOOTER

    @abstractmethod
    def splits(self, size: int) -> list[Split]:
        """At least one."""

    @abstractmethod
    def read(self, split: Split, cursor: Cursor) -> Iterator[Block]:
        """The records that start in `split`, from `cursor.began` if that is set. Raises `UnreadableFile`."""


def byte_splits(file: InputFile, size: int) -> list[Split]:
    """`file` cut every `size` bytes. A tail under a tenth of that joins the last split."""
    if size < (least := -(-file.size // MAX_SPLITS)):
        raise UsageError(f"--split-size would cut {file.name} into over {MAX_SPLITS:,} splits; use {least} or more")
    starts = list(range(0, file.size, size)) or [0]
    if len(starts) > 1 and 10 * (file.size - starts[-1]) < size:
        starts.pop()
    return [Split(file.name, start, end - start) for start, end in zip(starts, [*starts[1:], file.size], strict=True)]
