"""JSON Lines: one object on each line."""

import codecs
import re

import numpy as np
import pyarrow as pa

from dqmap.arrays import Ints
from dqmap.counters import BAD_JSON, TITLE
from dqmap.errors import UnreadableFile
from dqmap.formats.columns import Request
from dqmap.formats.files import InputFile
from dqmap.formats.jsonrows import ObjectReader
from dqmap.formats.lines import LineSource, Preamble, Sorting
from dqmap.formats.marks import Dialect
from dqmap.formats.records import Records
from dqmap.formats.source import Cursor
from dqmap.formats.text import TextWindow

HEAD_BYTES = 256 << 10
_ARRAY = re.compile(rb"\s*+\[\s*+\{(?![^\r\n]*\]\s*\{)")  # unless it is just a first line, with objects below


def read_head(file: InputFile, encoding: str) -> tuple[bytes, int]:
    """The start of the text after any byte-order mark, and the size of that mark."""
    with TextWindow(file, encoding) as window:
        data, _ = window.read(0, HEAD_BYTES)
    if not data:
        raise UnreadableFile("it is empty (zero bytes); was the export or upload cut short?")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or data[:4].count(0) >= 2:
        raise UnreadableFile("it is not UTF-8 text; if it is UTF-16, set `input: {encoding: utf-16}`")
    head = data.removeprefix(codecs.BOM_UTF8)
    return head, len(data) - len(head)


class JsonLinesSource(LineSource):
    holds_objects = True

    def __init__(self, file: InputFile, request: Request) -> None:
        options = request.options
        head, offset = read_head(file, options.encoding)
        if not options.format and _ARRAY.match(head):
            raise UnreadableFile(
                "it holds one JSON array, not JSON Lines; name it .json, or set `input: {format: json}`"
            )
        lines, titles = head.splitlines(keepends=True), []
        if len(lines) <= options.skip_lines and offset + len(head) == HEAD_BYTES:
            raise UnreadableFile(f"`skip_lines` would skip more than the limit of {HEAD_BYTES >> 10} KiB")
        for line in lines[: options.skip_lines]:
            titles.append((offset, TITLE, 1))
            offset += len(line)
        super().__init__(file, options, Dialect(comment=options.comment.encode()), Preamble(tuple(titles), offset))
        first = next((line for line in lines[options.skip_lines :] if line.lstrip().startswith(b"{")), b"")
        self.objects = ObjectReader(request, first)
        self.schema, self.open_ended = self.objects.schema, self.objects.open_ended
        self.objects.require_columns(block.batch for block in self.read(self.splits(file.size)[0], Cursor()))

    def parse(self, sorting: Sorting) -> pa.RecordBatch:
        records = sorting.records
        self.reject_bad_bytes(sorting)
        starts, rows = _after_marks(records), np.flatnonzero(sorting.is_row)
        batch, faults = self.objects.read(records.data, starts[rows], records.ends[rows])
        sorting.reject(BAD_JSON, rows[list(faults)], pa.array(faults.values(), pa.string()))
        return batch


def _after_marks(records: Records) -> Ints:
    """Where each line starts, past the byte-order mark that joined files leave on some."""
    text, marked = np.frombuffer(records.data, np.uint8), np.arange(len(records))
    for shift, byte in enumerate(codecs.BOM_UTF8):
        marked = marked[text.take(records.starts[marked] + shift, mode="clip") == byte]
    starts = records.starts.copy()
    starts[marked] = np.minimum(starts[marked] + len(codecs.BOM_UTF8), records.ends[marked])
    return starts
