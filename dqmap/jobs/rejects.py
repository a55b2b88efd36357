"""One file's quarantined records as an input, each with its original line.

Text goes through the format's own reader again, a piece at a time, so corrected `input` options apply to it too.
"""

import base64
import datetime as dt
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqmap.arrays import Ints, flags
from dqmap.counters import COMMENT, HEADER, WRONG_FIELDS
from dqmap.errors import UnreadableFile
from dqmap.formats.columns import Request
from dqmap.formats.files import InputFile
from dqmap.formats.readers import open_source
from dqmap.formats.source import Block, Cursor, Places, Source
from dqmap.formats.tables import TableReader, plain_type
from dqmap.jobs.layouts import Layout
from dqmap.mapper import Failure, Split
from dqmap.runtime.quarantine import SCHEMA, read_quarantine
from dqmap.storage import Location

_GAP = "\x1edqmap gap"
_LINE_END = re.compile(r"\r\n?|\n")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d(\.\d{6})?)?")


class RejectsSource(Source):
    def __init__(self, file: InputFile, request: Request, layout: Layout, parts: Sequence[Location]) -> None:
        self.file, self.request, self.parts, self.saved = file, request, parts, layout
        self.layout = layout  # for the replay after this one
        if layout["format"] == "parquet":
            self.stored = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(layout["schema"])))
            self.table = TableReader(self.stored, request)
            self.schema = self.table.schema
        elif layout["format"] == "xlsx":
            self.places = {name: place for place, name in enumerate(request.bind(layout["names"])) if name}
            self.schema = pa.schema(dict.fromkeys(self.places, pa.string()))
        else:
            if not layout["encoding"].startswith(request.options.encoding):  # utf-16-le is still utf-16
                self.layout = layout | {"encoding": request.options.encoding}
            first, *_ = self._open_text(next(read_quarantine(parts), SCHEMA.empty_table()).slice(0, 1))
            self.schema, self.open_ended, self.spelling = first.schema, first.open_ended, first.spelling

    def splits(self, size: int) -> list[Split]:
        return [Split(self.file.name, 0, self.file.size)]

    def read(self, split: Split, cursor: Cursor) -> Iterator[Block]:
        for rejects in _pieces(self.parts):
            if self.saved["format"] == "parquet":
                yield replace(self.table.block(self._typed_rows(rejects), 0), places=_StoredPlaces(rejects))
            elif self.saved["format"] == "xlsx":
                yield self._sheet_block(rejects)
            else:
                yield from self._text_blocks(rejects, cursor)
            cursor.lines = rejects["line"][-1].as_py()
        cursor.ended = split.end

    def _text_blocks(self, rejects: pa.RecordBatch, cursor: Cursor) -> Iterator[Block]:
        source, data, starts, gaps = self._open_text(rejects)
        for block in source.read(source.splits(len(data))[0], own := Cursor()):
            own.above[COMMENT] += (comments := block.skipped.get(COMMENT, 0))
            places = _TextPlaces(block.places, rejects, starts, data, self.layout["encoding"])
            yield replace(block, read=block.read - comments, skipped={**block.skipped, COMMENT: 0}, places=places)
        own.above.subtract({COMMENT: gaps, HEADER: own.above[HEADER]})
        cursor.above += own.above

    def _open_text(self, rejects: pa.RecordBatch) -> tuple[Source, bytes, Ints, int]:
        """The reader, its bytes, where each record starts in them, and how many comments were added.

        A comment marks each gap between records. Its quote cannot close a field, so no two broken records join up.
        """
        saved, options = self.saved, self.request.options
        encoding, comment = saved["encoding"], options.comment or _GAP
        end, gap = "\n".encode(encoding), f"{comment} {options.quote}x\n".encode(encoding)
        raw = rejects["raw"]
        if saved["format"] == "jsonl":  # an array's records may span lines
            raw = pc.replace_substring_regex(raw, r"[\r\n]", " ")
        records = [
            exact or text.encode(encoding)
            for text, exact in zip(raw.to_pylist(), rejects["raw_bytes"].to_pylist(), strict=True)
        ]
        follows = np.append(np.diff(rejects["line"].to_numpy()) == 1, True)[: len(records)].tolist()
        top = gap + base64.b64decode(saved["header"])
        lines = [record + (end if joined else end + gap) for record, joined in zip(records, follows, strict=True)]
        starts = np.array(list(accumulate(map(len, lines), initial=len(top))))
        data = b"".join([top, *lines])
        given = {"format": saved["format"], "encoding": self.layout["encoding"], "comment": comment}
        given |= {"skip_lines": 0, "footer": None, "delimiter": options.delimiter or saved.get("delimiter")}
        request = replace(self.request, options=options.model_copy(update=given))
        if saved["format"] == "jsonl":  # these few records may all lack a key
            request = replace(request, declared=tuple(replace(column, optional=True) for column in request.declared))
        source: Any = open_source(_InMemory(Location("rejects", ""), len(data), None, data=data), request)
        if "spare" in saved:  # the first rows tell that of a file, but these are no fair sample
            source.width = source.named + saved["spare"]
        return source, data, starts, 1 + follows.count(False)

    def _typed_rows(self, rejects: pa.RecordBatch) -> pa.RecordBatch:
        rows = [list(json.loads(raw, parse_float=str, parse_int=str).values()) for raw in rejects["raw"].to_pylist()]
        for row, exact in zip(rows, rejects["raw_bytes"].to_pylist(), strict=True):
            if exact:
                spoiled = [place for place, value in enumerate(row) if isinstance(value, str) and "\ufffd" in value]
                if len(spoiled) > 1:
                    raise UnreadableFile("a row has several values that are not text, and the quarantine kept one")
                row[spoiled[0]] = exact
        try:
            columns = [
                _typed(values, plain_type(type))
                for values, type in zip(zip(*rows, strict=True), self.stored.types, strict=True)
            ]
        except (pa.ArrowException, TypeError) as error:
            raise UnreadableFile(f"its rejects cannot be given their types again: {type(error).__name__}") from None
        return pa.RecordBatch.from_arrays(columns, self.stored.names)

    def _sheet_block(self, rejects: pa.RecordBatch) -> Block:
        from dqmap.formats.cells import SheetColumn

        rows = [list(json.loads(raw).values()) for raw in rejects["raw"].to_pylist()]
        too_wide = np.array([len(row) > len(self.saved["names"]) for row in rows])
        typed = {column.name for column in self.request.declared if column.type != pa.string()}
        values = {
            name: SheetColumn([_cell(row[place]) for row in rows]).typed()
            if name in typed
            else SheetColumn([row[place] for row in rows]).text
            for name, place in self.places.items()
        }
        failure = Failure(WRONG_FIELDS, np.flatnonzero(too_wide), "has a value outside the named columns")
        numbers, broken = np.flatnonzero(~too_wide), [failure] if too_wide.any() else []
        return Block(len(rows), pa.record_batch(values).take(numbers), numbers, _StoredPlaces(rejects), broken)


def _pieces(parts: Sequence[Location]) -> Iterator[pa.RecordBatch]:
    """The lines of one broken record stay together: alone, one of them might pass for a row."""
    held: list[pa.RecordBatch] = []
    for batch in read_quarantine(parts):
        batch = pa.concat_batches([*held, batch])
        is_linked = flags(pc.equal(batch["reason"], WRONG_FIELDS))[1:] & (np.diff(batch["line"].to_numpy()) == 1)
        cut = 1 + int(np.flatnonzero(~is_linked).max(initial=-1)) or (len(batch) if len(batch) > 1 << 16 else 0)
        held = [batch.slice(cut)]
        if cut:
            yield batch.slice(0, cut)
    yield from filter(len, held)


def _typed(values: Sequence[Any], type: pa.DataType) -> pa.Array:
    """From JSON, in which numbers were left as text."""
    if pa.types.is_string(type):
        return pa.array(values, pa.binary()).view(type)
    if type == pa.json_():
        return pa.array([None if value is None else json.dumps(value) for value in values], type)
    if type == pa.uuid():
        return pa.array(values, pa.string())
    return pa.array(values, _as_text(type)).cast(type)


def _as_text(type: pa.DataType) -> pa.DataType:
    if pa.types.is_list(type):
        return pa.list_(_as_text(type.value_type))
    if pa.types.is_map(type):
        return pa.map_(pa.string(), _as_text(type.item_type))
    if pa.types.is_struct(type):
        return pa.struct([(field.name, _as_text(field.type)) for field in type])
    return type if type in (pa.bool_(), pa.null(), pa.binary()) else pa.string()


def _cell(value: Any) -> Any:
    """JSON has no dates, so a sheet's were written as text."""
    try:
        if isinstance(value, str) and (found := _MOMENT.fullmatch(value)):
            return (dt.datetime if found[1] else dt.date).fromisoformat(value)
    except ValueError:
        pass
    return value


@dataclass(frozen=True)
class _InMemory(InputFile):
    data: bytes = b""
    codec = None

    def stream(self) -> BinaryIO:
        return pa.BufferReader(self.data)  # type: ignore[no-any-return]


@dataclass(frozen=True)
class _StoredPlaces(Places):
    rejects: pa.RecordBatch

    def lines(self, numbers: Ints) -> Ints:
        return np.take(self.rejects["line"].to_numpy(), numbers)

    def raw(self, numbers: Ints) -> tuple[pa.Array, pa.Array | None]:
        return self.rejects["raw"].take(numbers), self.rejects["raw_bytes"].take(numbers)


@dataclass(frozen=True)
class _TextPlaces(Places):
    inner: Places
    rejects: pa.RecordBatch
    starts: Ints
    data: bytes
    encoding: str

    def lines(self, numbers: Ints) -> Ints:
        owners, beyond = self._owners(numbers)
        lines: Ints = self.rejects["line"].to_numpy()[owners]
        for place in np.flatnonzero(beyond):  # the new rules cut a record in several
            above = self.data[(start := self.starts[owners[place]]) : start + beyond[place]]
            lines[place] += len(_LINE_END.findall(above.decode(self.encoding, "replace")))
        return lines

    def offsets(self, numbers: Ints) -> Ints:
        owners, beyond = self._owners(numbers)
        offsets: Ints = self.rejects["offset"].to_numpy()[owners] + beyond
        return offsets

    def raw(self, numbers: Ints) -> tuple[pa.Array, pa.Array | None]:
        return self.inner.raw(numbers)

    def _owners(self, numbers: Ints) -> tuple[Ints, Ints]:
        """The reject that each record lies in, and how many bytes into it."""
        offsets = self.inner.offsets(numbers)
        assert offsets is not None
        owners = np.searchsorted(self.starts, offsets, side="right") - 1
        return owners, offsets - self.starts[owners]
