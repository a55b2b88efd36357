"""JSON in which line ends mean nothing: an array of objects, or objects one after another."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dqmap.arrays import NO_ROWS, Ints, counter_of, ranges, slices
from dqmap.counters import BAD_ENCODING, BAD_JSON
from dqmap.errors import UnreadableFile
from dqmap.formats.columns import Request
from dqmap.formats.files import InputFile
from dqmap.formats.jsonl import HEAD_BYTES, JsonLinesSource, read_head
from dqmap.formats.jsonrows import ObjectReader
from dqmap.formats.jsontext import NOT_JSON, find_brackets, find_escapes, quote_flags, skip_spaces
from dqmap.formats.lines import BLOCK_BYTES, MARGIN_BYTES
from dqmap.formats.records import MAX_RECORD
from dqmap.formats.source import Block, Cursor, Places, Source, byte_splits
from dqmap.formats.text import TextWindow, can_seek, not_utf8, text_and_bytes
from dqmap.mapper import Failure, Split

_BETWEEN = re.compile(rb'\}\s*,(?=\s*\{\s*")')
_WHOLE_STREAM = 1 << 62


def open_json(file: InputFile, request: Request) -> Source:
    """A `.json` file as what it holds, which is often JSON Lines."""
    head = read_head(file, request.options.encoding)[0].lstrip()
    first, second, *_ = [*(line.strip() for line in head.splitlines()[:2]), b"", b""]
    is_spread = head.startswith(b"{") and not first.endswith(b"}") and (first[-1:] in b"{[" or second[:1] not in b"{")
    return (JsonArraySource if head.startswith(b"[") or is_spread else JsonLinesSource)(file, request)


class JsonArraySource(Source):
    """A record's line is its number in the file. A syntax error hides where records end, so it spoils the file."""

    holds_objects = True

    def __init__(self, file: InputFile, request: Request) -> None:
        self.file, self.encoding = file, request.options.encoding
        if request.options.footer is not None:
            raise UnreadableFile("a JSON array has no footer; remove `footer`")
        head, mark = read_head(file, self.encoding)
        self.is_array = head.lstrip().startswith(b"[")
        body = head.lstrip()[self.is_array :]
        self.body_offset = mark + len(head) - len(body)
        self.is_empty = self.is_array and body.strip() == b"]" and mark + len(head) < HEAD_BYTES
        values = _Values.of(body, self.is_array)
        self.objects = ObjectReader(request, body[values.starts[0] : values.ends[0]] if len(values.starts) else b"")
        self.schema, self.open_ended = self.objects.schema, self.objects.open_ended
        self.objects.require_columns(block.batch for block in self.read(self.splits(file.size)[0], Cursor()))

    def splits(self, size: int) -> list[Split]:
        can_split = self.is_array and not self.is_empty and can_seek(self.file, self.encoding)
        return byte_splits(self.file, size if can_split else _WHOLE_STREAM)

    def read(self, split: Split, cursor: Cursor) -> Iterator[Block]:
        """For sharing out among splits, a record starts right after the comma before it."""
        end, margin = _WHOLE_STREAM if split.end >= self.file.size else split.end, MARGIN_BYTES
        with TextWindow(self.file, self.encoding) as window:
            if split.start > self.body_offset and cursor.began is None:
                cursor.began = min(self._guess_start(window, split.start), split.end)
            cursor.ended = cursor.began or self.body_offset
            if self.is_empty or cursor.began == split.end:
                return
            window.read(0, self.body_offset)
            while cursor.ended < end:
                wanted = min(BLOCK_BYTES, end - cursor.ended)
                data, final = window.read(cursor.ended, wanted + margin)
                values = _Values.of(data, self.is_array)
                if count := int(np.searchsorted(values.bounds[:-1], wanted)):
                    yield self._block(data, values.starts[:count], values.ends[:count], window, cursor)
                    cursor.lines += count
                    cursor.ended, margin = cursor.ended + int(values.bounds[count]), MARGIN_BYTES
                    if values.is_closed and count == len(values.starts):
                        _require_end(window, cursor)
                        return
                if final and count == len(values.starts):
                    if self.is_array or data[values.bounds[count] :].strip():
                        raise UnreadableFile(
                            f"its JSON does not end: it was cut short, or a quote or bracket {_near(cursor.ended)} "
                            "has no partner"
                        )
                    return
                if not count:
                    if len(data) > MAX_RECORD:
                        raise UnreadableFile(_too_long(cursor.ended))
                    margin = min(8 * margin + wanted, MAX_RECORD + MARGIN_BYTES)

    def _guess_start(self, window: TextWindow, start: int) -> int:
        """Between two objects, unless their array ends before the file does. The driver checks the guess."""
        behind = min(start, 256)
        data, final = window.read(start - behind, behind + 4 * MARGIN_BYTES)
        at = 0
        for _ in range(8):
            if not (gap := next((g for g in _BETWEEN.finditer(data, at) if g.end() >= behind), None)):
                break
            values = _Values.of(data[gap.end() :], is_array=True)
            at = gap.end() + int(values.bounds[-1])
            if not values.is_closed or (final and not data[at:].strip()):
                return start - behind + gap.end()
        return self.file.size

    def _block(self, data: bytes, starts: Ints, ends: Ints, window: TextWindow, cursor: Cursor) -> Block:
        places = _ValuePlaces(data, starts, ends, window, cursor.lines + 1, cursor.ended)
        if (ends - starts).max() > MAX_RECORD:
            raise UnreadableFile(_too_long(cursor.ended + int(starts[np.argmax(ends - starts)])))
        undecoded = not_utf8(data, starts, ends)
        rows = np.delete(np.arange(len(starts)), undecoded)
        batch, found = self.objects.read(data, starts[rows], ends[rows])
        for place, why in found.items():
            if why.startswith(NOT_JSON):
                raise UnreadableFile(f"the record {_near(int(places.offsets(rows[[place]])[0]))} {why}")
        faulty, rows = rows[list(found)], np.delete(rows, list(found))
        broken = [
            Failure(
                BAD_ENCODING, undecoded, f"holds bytes that are not {self.encoding}; set `input: {{encoding: ...}}`"
            ),
            Failure(BAD_JSON, faulty, pa.array(found.values(), pa.string())),
        ]
        return Block(len(starts), batch, rows, places, [f for f in broken if len(f.rows)])


@dataclass(frozen=True)
class _Values:
    """The complete values at the start of some text."""

    bounds: Ints  # where each begins, with the space before it; and where the next would
    starts: Ints
    ends: Ints
    is_closed: bool  # the array ends after the last

    @classmethod
    def of(cls, data: bytes, is_array: bool) -> "_Values":
        text = np.frombuffer(data, np.uint8)
        quotes_before = counter_of(quote_flags(text, find_escapes(text) if b"\\" in data else NO_ROWS))
        places, opens, depths = find_brackets(text, quotes_before)
        if not is_array:
            bounds = np.append(0, places[depths <= 0] + 1)
            return cls(bounds, skip_spaces(text, bounds[:-1], 1), bounds[1:], False)
        inside = int(np.argmax(np.append(depths < 0, True)))
        closing = places[inside : inside + 1]
        edges = np.concatenate([[0], places[:inside][(depths == opens)[:inside]], closing, [len(text)]])
        gaps = edges[: len(edges) & ~1 if not len(closing) else -1].reshape(-1, 2)
        between = ranges(gaps[:, 0], gaps[:, 1])
        commas = between[text.take(between) == ord(",")]
        closing = closing[text.take(closing) == ord("]")]
        stops = np.append(commas[quotes_before(commas) & 1 == 0], closing)
        bounds = np.append(0, stops + 1)
        starts = skip_spaces(text, bounds[:-1], 1)
        # Where a value is missing, the comma stands in for it, and is then found not to be JSON.
        return cls(bounds, starts, skip_spaces(text, np.maximum(stops - 1, starts), -1) + 1, bool(len(closing)))


@dataclass(frozen=True)
class _ValuePlaces(Places):
    data: bytes
    starts: Ints
    ends: Ints
    window: TextWindow
    first_line: int
    position: int

    def lines(self, numbers: Ints) -> Ints:
        return self.first_line + numbers

    def offsets(self, numbers: Ints) -> Ints:
        return self.window.file_offsets(self.position + self.starts[numbers])

    def raw(self, numbers: Ints) -> tuple[pa.Array, pa.Array | None]:
        return text_and_bytes(slices(self.data, self.starts[numbers], self.ends[numbers]), self.window)


def _require_end(window: TextWindow, cursor: Cursor) -> None:
    closed_at, final = cursor.ended, False
    while not final:
        data, final = window.read(cursor.ended, MARGIN_BYTES)
        if data.strip():
            raise UnreadableFile(
                f"more follows the array that ends {_near(closed_at)}; "
                "if each line is a record, set `input: {format: jsonl}`"
            )
        cursor.ended += len(data)


def _near(offset: int) -> str:
    return f"near byte {offset:,}"


def _too_long(offset: int) -> str:
    return (
        f"the record {_near(offset)} is longer than the limit of {MAX_RECORD >> 20} MiB, or lacks a quote or bracket; "
        "if one object wraps all the records, pass just their array"
    )
