"""Reading by splits for every format that is made of lines."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqmap.arrays import Flags, Ints, arrow_flags, flags, ranges, slices
from dqmap.counters import BAD_ENCODING, BLANK, COMMENT, FOOTER
from dqmap.errors import UnreadableFile
from dqmap.formats.files import InputFile
from dqmap.formats.headings import match_footer, stated_rows
from dqmap.formats.marks import Dialect
from dqmap.formats.options import InputOptions
from dqmap.formats.records import MAX_RECORD, Records, cut
from dqmap.formats.source import Block, Cursor, Places, Source, byte_splits
from dqmap.formats.text import TextWindow, can_seek, not_utf8, text_and_bytes
from dqmap.mapper import Failure, Split

BLOCK_BYTES = 4 << 20
WIDE_BLOCK_BYTES = 12 << 20  # work is per column and block, so a wide file needs more rows in each
BLOCK_MARKS = 1_600_000  # separators and quotes, with a line counted as four
# Read past a block, so that its last record is seldom cut; and before a split, to find its first record.
MARGIN_BYTES = 64 << 10
_WHOLE_STREAM = 1 << 62


@dataclass(frozen=True)
class Preamble:
    """The records above the data, which are judged once, when the file is opened."""

    records: tuple[tuple[int, str, int], ...] = ()  # offset, counter, lines
    size: int = 0


@dataclass
class Sorting:
    """The records of a block while they are sorted into skipped, broken and rows. Their numbers are their lines."""

    records: Records
    is_row: Flags
    read: int
    skipped: Counter[str] = field(default_factory=Counter)
    broken: list[Failure] = field(default_factory=list)
    by_line: list[Ints] = field(default_factory=list)

    def skip(self, counter: str, records: Ints) -> None:
        self.skipped[counter] += len(self._take(records))

    def reject(self, reason: str, records: Ints, message: str | pa.Array, *, each_line: bool = False) -> None:
        """Rejects those of `records` that are still rows. An array of messages has one for each of `records`."""
        if not isinstance(message, str):
            message = message.filter(arrow_flags(self.is_row[records]))
        if not len(records := self._take(records)):
            return
        lines = self.records.heads[records]
        if each_line:
            ends = self.records.heads[records + 1]
            if not isinstance(message, str):
                message = message.take(np.repeat(np.arange(len(lines)), ends - lines))
            lines = ranges(lines, ends)
            self.by_line.append(lines)
            self.read += len(lines) - len(records)
        self.broken.append(Failure(reason, lines, message))

    def _take(self, records: Ints) -> Ints:
        records = records[self.is_row[records]]
        self.is_row[records] = False
        return records


class LineSource(Source):
    """Finds each split's records, skips what is not data, and leaves the rest to `parse`."""

    block_scale = 1.0  # more for a format that needs less memory for each byte

    def __init__(self, file: InputFile, options: InputOptions, dialect: Dialect, preamble: Preamble) -> None:
        self.file, self.options, self.dialect, self.preamble = file, options, dialect, preamble
        self.has_footer = options.footer is not None

    @abstractmethod
    def parse(self, sorting: Sorting) -> pa.RecordBatch:
        """Rejects the records that are malformed, calls `reject_bad_bytes`, and returns those that are still rows."""

    def splits(self, size: int) -> list[Split]:
        return byte_splits(self.file, size if can_seek(self.file, self.options.encoding) else _WHOLE_STREAM)

    def read(self, split: Split, cursor: Cursor) -> Iterator[Block]:
        end = split.end if can_seek(self.file, self.options.encoding) else _WHOLE_STREAM
        for offset, counter, lines in self.preamble.records:
            if split.start <= offset < end:
                cursor.above[counter] += 1
                cursor.lines += lines
        with TextWindow(self.file, self.options.encoding) as window:
            if split.start <= self.preamble.size:
                cursor.ended = self.preamble.size
            else:
                if cursor.began is None:
                    cursor.began = min(self._guess_start(window, split.start), end)
                cursor.ended = cursor.began
            for records, final in self._pieces(window, cursor.ended, end):
                yield self._block(records, final, window, cursor)
                cursor.ended += records.size
                cursor.lines += int(records.physical_lines(records.heads[-1:])[0])

    def skip_blanks(self, sorting: Sorting) -> None:
        records, delimiter = sorting.records, self.dialect.delimiter
        suspects = np.flatnonzero((records.initials <= ord(" ")) | (records.initials == (delimiter or b" ")[0]))
        if len(suspects):
            blank = pc.match_substring_regex(records.raw(suspects), blank_pattern(delimiter))
            sorting.skip(BLANK, suspects[flags(blank)])

    def reject_bad_bytes(self, sorting: Sorting) -> None:
        records = sorting.records
        message = (
            f"holds bytes that are not {self.options.encoding}; "
            "if the file has another encoding, name it, as in `input: {encoding: cp1252}`"
        )
        sorting.reject(BAD_ENCODING, not_utf8(records.data, records.starts, records.ends), message)

    def _guess_start(self, window: TextWindow, start: int) -> int:
        """The grammar falls into step within a few records, so this is seldom wrong. The driver checks it."""
        position = max(start - MARGIN_BYTES, self.preamble.size)
        return position + sum(records.size for records, _ in self._pieces(window, position, start))

    def _pieces(self, window: TextWindow, position: int, end: int) -> Iterator[tuple[Records, bool]]:
        """The records that start in `[position, end)`, a block at a time, and whether their data ends the file."""
        if not can_seek(self.file, self.options.encoding):
            window.read(0, position)
        largest = max(int(self.block_scale * BLOCK_BYTES), min(len(self.schema) << 14, WIDE_BLOCK_BYTES))
        margin = least_margin = min(MARGIN_BYTES, (end - position) // 8 + 1024)
        block_bytes = largest
        while position < end:
            wanted = min(block_bytes, end - position)
            data, final = window.read(position, wanted + margin)
            if not data:
                return
            block_bytes = min(largest, self._bytes_that_fit(data))
            if 5 * block_bytes < 4 * wanted:
                continue  # read again, and less
            records = cut(data, self.dialect, final=final).before(wanted)
            if len(data) > MAX_RECORD and _longest(records) > MAX_RECORD:
                raise UnreadableFile(f"a line is longer than the limit of {MAX_RECORD >> 20} MiB; is this text?")
            if not len(records) and self._stays_open(records, window, position):
                records, final = cut(data[: records.marks.line_starts[1]], self.dialect, final=True), False
            if len(records):
                yield records, final
                position, margin = position + records.size, least_margin
            else:
                margin = min(8 * margin + wanted, MAX_RECORD + MARGIN_BYTES)

    def _bytes_that_fit(self, data: bytes) -> int:
        """Memory goes by lines and fields, not bytes, so text that is dense with them needs smaller blocks."""
        sample = b"".join(data[at : at + 256] for at in range(0, len(data), len(data) // 32 + 256))
        lines = max(sample.count(b"\n"), sample.count(b"\r"))
        marks = sum(sample.count(mark[:1]) for mark in (self.dialect.delimiter, self.dialect.quote) if mark)
        return BLOCK_MARKS * len(sample) // (4 * lines + marks + 1)

    def _stays_open(self, records: Records, window: TextWindow, position: int) -> bool:
        """Whether the first record's open quote is sure not to close. Lines with no quote need no look to tell."""
        lines = records.data[: records.marks.line_starts[-1]]
        if not lines or len(lines) > MAX_RECORD:
            return False
        ahead, _ = window.read(position, MAX_RECORD + MARGIN_BYTES)
        if (quote := ahead.find(self.dialect.quote, len(lines))) < 0:
            return True
        start = max(len(lines), *(ahead.rfind(line_end, 0, quote) + 1 for line_end in (b"\n", b"\r")))
        return 0 in cut(lines + ahead[start : quote + MARGIN_BYTES], self.dialect, final=False).unclosed

    def _block(self, records: Records, final: bool, window: TextWindow, cursor: Cursor) -> Block:
        sorting = Sorting(records, np.ones(len(records), bool), len(records))
        sorting.skip(COMMENT, records.comments)
        self.skip_blanks(sorting)
        if self.options.footer is not None:
            self._skip_footer(sorting, final, cursor)
        batch = self.parse(sorting)
        numbers = records.heads[:-1][sorting.is_row]
        places = _LinePlaces(records, sorting.by_line, window, cursor.lines + 1, cursor.ended)
        return Block(sorting.read, batch, numbers, places, sorting.broken, sorting.skipped)

    def _skip_footer(self, sorting: Sorting, final: bool, cursor: Cursor) -> None:
        records = sorting.records
        if not len(last := np.flatnonzero(sorting.is_row)[-1:]):
            return
        text = records.raw(last)[0].as_py().decode(errors="replace")
        found = match_footer(text, self.options, self.dialect.delimiter.decode())
        if not found or self._holds_a_row(_whole_lines(records.data[records.size :], final)):
            return
        if final or not self._rows_follow(cursor.ended + records.size):
            sorting.skip(FOOTER, last)
            cursor.footer_rows = stated_rows(found)

    def _rows_follow(self, position: int) -> bool:
        with TextWindow(self.file, self.options.encoding) as window:
            at, final = position if can_seek(self.file, self.options.encoding) else 0, False
            while not final:
                data, final = window.read(at, BLOCK_BYTES)
                data = _whole_lines(data, final) or data
                if self._holds_a_row(data[max(position - at, 0) :]):
                    return True
                at += len(data)
        return False

    def _holds_a_row(self, data: bytes) -> bool:
        comment, blank = self.dialect.comment, b" \t" + self.dialect.delimiter
        return any(line.strip(blank) and not (comment and line.startswith(comment)) for line in data.splitlines())


@dataclass(frozen=True)
class _LinePlaces(Places):
    records: Records
    by_line: list[Ints]  # lines that count alone, though their record goes on
    window: TextWindow
    first_line: int
    position: int

    def lines(self, numbers: Ints) -> Ints:
        return self.first_line + self.records.physical_lines(numbers)

    def offsets(self, numbers: Ints) -> Ints:
        return self.window.file_offsets(self.position + self.records.marks.line_starts[numbers])

    def raw(self, numbers: Ints) -> tuple[pa.Array, pa.Array | None]:
        heads, marks = self.records.heads, self.records.marks
        tails = numbers
        if heads[-1] > len(self.records):  # some record has several lines
            tails = heads[np.searchsorted(heads, numbers, side="right")] - 1
            for lines in self.by_line:
                alone = lines.take(np.searchsorted(lines, numbers), mode="clip") == numbers
                tails[alone] = numbers[alone]
        return text_and_bytes(
            slices(self.records.data, marks.line_starts[numbers], marks.line_ends[tails]), self.window
        )


def blank_pattern(delimiter: bytes) -> str:
    """Matches the bytes of a line of only spaces and separators."""
    separator = "".join(f"\\x{byte:02x}" for byte in delimiter or b" ")
    return rf"^(?:[ \t]|{separator})*$"


def _whole_lines(data: bytes, final: bool) -> bytes:
    return data if final else data[: max(data.rfind(b"\n"), data.rfind(b"\r")) + 1]


def _longest(records: Records) -> int:
    """With no whole record in sight, the first is at least as long as the data, less a CR."""
    return int((records.ends - records.starts).max()) if len(records) else len(records.data) - 1
