"""Finds the header of delimited text, and with it the separator and the columns."""

import codecs
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice

from dqmap.counters import BLANK, COMMENT, HEADER, TITLE
from dqmap.errors import UnreadableFile
from dqmap.formats.archives import codec_of
from dqmap.formats.columns import Request, check_width
from dqmap.formats.headings import MAX_TITLE_LINES, no_header, refuse_data_above
from dqmap.formats.lines import MARGIN_BYTES, Preamble
from dqmap.formats.marks import Dialect
from dqmap.formats.records import MAX_RECORD, cut
from dqmap.formats.source import ZERO_BYTES
from dqmap.formats.text import TextWindow
from dqmap.mapper import Spelling

DELIMITERS = (",", ";", "\t", "|")
SAMPLE_ROWS = 20

_LINE = re.compile(rb"([^\r\n]*)(?:\r\n?|\n|\Z)")
_SEP_LINE = re.compile(rb'"?sep=(.)"?[,;\t ]*', re.IGNORECASE)
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    preamble: Preamble
    names: tuple[str, ...]  # as the header spells them
    spare: int  # unnamed, empty fields at the end of each row
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Header:
    dialect: Dialect
    names: tuple[str, ...]
    spare: int = 0
    size: int = 0
    lines: int = 0


class _NeedsMore(Exception):
    """The top of the file that was read is too short to decide."""


def find_layout(window: TextWindow, request: Request) -> Layout:
    size = MARGIN_BYTES
    delimiter = request.options.delimiter or ("," if window.file.is_part else None)
    while True:
        data, final = window.read(0, size)
        try:
            return _Top(data, final, size > MAX_RECORD, request, delimiter).layout()
        except _NeedsMore:
            if size > MAX_RECORD:
                raise UnreadableFile(f"no header ends within its first {MAX_RECORD >> 20} MiB; is this text?") from None
            size = min(8 * size, MAX_RECORD + MARGIN_BYTES)


def check_is_text(start: bytes) -> None:
    if not start:
        raise UnreadableFile(ZERO_BYTES)
    if codec_of(start) or start.startswith(b"\xd0\xcf\x11\xe0"):
        raise UnreadableFile(
            "it is an archive or a workbook, not text; give it its true suffix, such as .gz or .xlsx, "
            "or unpack it if it is inside another archive"
        )
    if start.startswith((b"ustar\0", b"ustar  \0"), 257):
        raise UnreadableFile("it is a tar archive; unpack it first")
    if start.startswith(_WIDE_MARKS) or b"\0" in start[:4]:
        raise UnreadableFile("it is not UTF-8 text; if it is UTF-16, set `input: {encoding: utf-16}`")


@lru_cache(maxsize=64)
def split_names(record: bytes, dialect: Dialect) -> tuple[tuple[str, ...], int]:
    """The names in a header, and how many spare separators follow them."""
    records = cut(record.removeprefix(codecs.BOM_UTF8), replace(dialect, comment=b""), final=True)
    names = records.values(0) if len(records) and 0 not in records.unclosed else []
    count = max((place for place, name in enumerate(names, 1) if name.strip()), default=0)
    return tuple(names[:count]), len(names) - count


class _Top:
    """The first bytes of a file."""

    def __init__(self, data: bytes, final: bool, is_longest: bool, request: Request, delimiter: str | None) -> None:
        self.data, self.final, self.is_longest = data, final, is_longest
        self.request, self.options = request, request.options
        self.delimiters = (delimiter,) if delimiter else DELIMITERS
        self.known_width = 0 if self.options.header else len(request.declared)
        self.start = len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0

    def layout(self) -> Layout:
        check_is_text(self.data)
        above: list[tuple[int, str, int]] = []
        titles: dict[int, bytes] = {}
        candidates: list[Sequence[str]] = []
        for number, (offset, line) in enumerate(self._lines(), 1):
            if number > self.options.skip_lines + MAX_TITLE_LINES:
                break
            counter = self._skipped_as(number, line)
            if not counter:
                readings = self._readings(offset, line)
                if fitting := [header for header in readings if self._fits(header.names)]:
                    header = fitting[0] if len(fitting) == 1 else self._best(fitting, offset)
                    return self._layout(header, offset, above, titles)
                candidates += [header.names for header in readings]
                titles[number] = line
            above.append((offset, counter or TITLE, 1))
        else:
            if not self.options.header:
                names = tuple(column.name for column in self.request.declared)
                return Layout(self._dialect(self.delimiters[0]), Preamble(tuple(above), len(self.data)), names, 0)
        raise UnreadableFile(self._why_no_header(candidates, titles))

    def _lines(self) -> Iterator[tuple[int, bytes]]:
        for line in _LINE.finditer(self.data, self.start):
            if line.end() == len(self.data) and not self.final:
                raise _NeedsMore
            if line[0]:
                yield line.start(), line[1]

    def _skipped_as(self, number: int, line: bytes) -> str | None:
        if number == 1 and (declared := _SEP_LINE.fullmatch(line)) and declared[1].isascii():
            self.delimiters = (self.options.delimiter or declared[1].decode(),)
            return TITLE
        if number <= self.options.skip_lines:
            return TITLE
        if self.options.comment and line.startswith(self.options.comment.encode()):
            return COMMENT
        if any(not line.replace(delimiter.encode(), b"").strip(b" \t") for delimiter in self.delimiters):
            return BLANK
        return None

    def _dialect(self, delimiter: str) -> Dialect:
        quote, escape = self.options.quote, self.options.escape
        escape = "" if escape == quote else escape
        return Dialect(delimiter.encode(), quote.encode(), escape.encode(), self.options.comment.encode())

    def _readings(self, offset: int, line: bytes) -> list[_Header]:
        """The record at `offset`, split on each separator that it may have."""
        quoted = bool(self.options.quote) and self.options.quote.encode() in line
        odd = quoted and line.count(self.options.quote.encode()) % 2  # so it may go on below
        any_may = odd or self.known_width > 1  # a first row, unlike a header, may be a broken one
        present = [delimiter for delimiter in self.delimiters if any_may or delimiter.encode() in line]
        headers = []
        for delimiter in present or self.delimiters[:1]:
            dialect = self._dialect(delimiter)
            if self.options.header and delimiter != " " and _is_spaced(line, dialect):
                dialect = replace(dialect, skip_spaces=True)
            record, size, lines = self._record_at(offset, dialect) if odd else (line, self._line_size(offset), 1)
            headers.append(_Header(dialect, *split_names(record, dialect), size, lines))
        return headers

    def _line_size(self, offset: int) -> int:
        return next(_LINE.finditer(self.data, offset)).end() - offset

    def _record_at(self, offset: int, dialect: Dialect) -> tuple[bytes, int, int]:
        end = offset + self._line_size(offset) + MARGIN_BYTES
        if end > len(self.data) and not (self.final or self.is_longest):
            raise _NeedsMore
        record = cut(self.data[offset:end], dialect, final=True).before(1)
        return record.data[: record.ends[0]], record.size, int(record.physical_lines(record.heads)[-1])

    def _fits(self, names: Sequence[str]) -> bool:
        return not self.request.declared or not self.options.header or self.request.is_header(names)

    def _best(self, headers: list[_Header], offset: int) -> _Header:
        ranked = sorted(((self._support(h, offset), h) for h in headers), key=lambda pair: pair[0], reverse=True)
        (support, first), (next_support, second) = ranked[:2]
        if self.known_width > 1 and support[1] == next_support[1] > 0:
            one, other = (header.dialect.delimiter.decode() for header in (first, second))
            raise UnreadableFile(f"its separator may be {one!r} or {other!r}; set `delimiter` under `input`")
        return first

    def _support(self, header: _Header, offset: int) -> tuple[bool, int, int]:
        """Ranks the separators that a header allows by how many of the first rows agree with it."""
        width = self.known_width or len(header.names) + header.spare
        rows = self._sample(header.dialect, offset)
        agreeing = sum(len(row) == width or row[width:] == [True] for row in rows)
        return width > 1, agreeing, len(header.names)

    def _sample(self, dialect: Dialect, offset: int) -> list[list[bool]]:
        """For each of the first rows from `offset`, which of its fields are empty."""
        lines = list(islice(_LINE.finditer(self.data, offset), 10 * SAMPLE_ROWS))
        end = lines[-1].end() if lines else offset
        records = cut(self.data[offset:end], dialect, final=self.final and end == len(self.data))
        is_empty = (records.bounds[:-1:2] == records.bounds[1::2]).tolist()
        fields, passed = records.fields.tolist(), {*records.comments.tolist(), *records.unclosed.tolist()}
        texts = (records.data[start:stop] for start, stop in zip(records.starts, records.ends, strict=True))
        rows = (
            is_empty[fields[index] : fields[index + 1]]
            for index, text in enumerate(texts)
            if index not in passed and text.replace(dialect.delimiter, b"").strip(b" \t") and not self._is_footer(text)
        )
        sample = list(islice(rows, SAMPLE_ROWS))
        if len(sample) < SAMPLE_ROWS and end == len(self.data) and not (self.final or self.is_longest):
            raise _NeedsMore
        return sample

    def _is_footer(self, line: bytes) -> bool:
        return bool(self.options.footer and re.match(self.options.footer, line.decode(errors="replace")))

    def _layout(
        self, header: _Header, offset: int, above: list[tuple[int, str, int]], titles: dict[int, bytes]
    ) -> Layout:
        if self.options.header:
            self._check_names(header, offset)
            self._check_titles(header, titles)
            preamble = Preamble((*above, (offset, HEADER, header.lines)), offset + header.size)
        else:
            numbered = [f"column_{place + 1}" for place in range(len(header.names) + header.spare)]
            names = [column.name for column in self.request.declared] or numbered
            header, preamble = _Header(header.dialect, tuple(names)), Preamble(tuple(above), offset)
        width, spare, warnings = len(header.names), header.spare, []
        if spare:
            rows = self._sample(header.dialect, preamble.size)
            if rows and all(len(row) == width for row in rows):
                spare = 0
        elif self._may_have_spare(header.dialect, preamble.size):
            rows = self._sample(header.dialect, preamble.size)
            if rows and all(len(row) == width + 1 and row[-1] for row in rows):
                spare = 1
                warnings.append("its rows end in a spare separator, read as an unnamed empty column")
        return Layout(header.dialect, preamble, header.names, spare, tuple(warnings))

    def _may_have_spare(self, dialect: Dialect, offset: int) -> bool:
        """A quick no for the usual file: its first row is one plain line that ends in a value."""
        line = next(_LINE.finditer(self.data, offset))
        text = line[1].rstrip(b" \t")
        unusual = not text or line.end() == len(self.data) or bool(dialect.comment and text.startswith(dialect.comment))
        return unusual or text.endswith(dialect.delimiter) or bool(dialect.quote and dialect.quote in text)

    def _check_names(self, header: _Header, offset: int) -> None:
        if not header.names:
            raise UnreadableFile("its header names no column, or has a quote that does not close")
        check_width(len(header.names) + header.spare)
        text = self.data[offset : offset + header.size]
        if b"\0" in text or text.decode(errors="ignore").encode() != text:
            raise UnreadableFile(f"its header is not {self.options.encoding} text; name the file's `encoding`")

    def _check_titles(self, header: _Header, titles: dict[int, bytes]) -> None:
        cuts = {number: cut(line, header.dialect, final=True) for number, line in titles.items()}
        rows = {number: records.values(0) for number, records in cuts.items() if not len(records.unclosed)}
        spelling = Spelling(header.dialect.delimiter.decode())
        refuse_data_above(self.request, header.names, rows, max(titles, default=0), spelling)

    def _why_no_header(self, candidates: list[Sequence[str]], titles: dict[int, bytes]) -> str:
        first = next(iter(titles.values()), b"")
        if first.decode(errors="ignore").encode() != first and not any(map(self.request.count_declared, candidates)):
            return f"no header was found, and it is not {self.options.encoding} text; name its `encoding`"
        return no_header(self.request, candidates)


def _is_spaced(line: bytes, dialect: Dialect) -> bool:
    """Whether a space follows each separator that is outside quotes and not spare."""
    if dialect.quote:
        line = b"x".join(line.split(dialect.quote)[::2])
    names = line.rstrip(dialect.delimiter + b" ").split(dialect.delimiter)[1:]
    return bool(names) and all(name.startswith(b" ") for name in names)
