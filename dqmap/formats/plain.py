"""Lines as they are, for Mappers written in Python: Hadoop's text, key-value and N-line inputs."""

import codecs
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqmap.formats.columns import Request
from dqmap.formats.files import InputFile
from dqmap.formats.lines import LineSource, Preamble, Sorting
from dqmap.formats.marks import Dialect
from dqmap.formats.source import Cursor
from dqmap.formats.text import TextWindow, can_seek
from dqmap.mapper import Split


class PlainSource(LineSource):
    """Every line is a record, blank ones too."""

    schema = pa.schema({"value": pa.string()})

    def __init__(self, file: InputFile, request: Request) -> None:
        with TextWindow(file, request.options.encoding) as window:
            has_mark = window.read(0, len(codecs.BOM_UTF8))[0] == codecs.BOM_UTF8
        dialect = Dialect(comment=request.options.comment.encode())
        super().__init__(file, request.options, dialect, Preamble(size=len(codecs.BOM_UTF8) * has_mark))

    def skip_blanks(self, sorting: Sorting) -> None:
        pass

    def parse(self, sorting: Sorting) -> pa.RecordBatch:
        self.reject_bad_bytes(sorting)
        return pa.record_batch({"value": sorting.records.raw(np.flatnonzero(sorting.is_row)).view(pa.string())})


class KeyValueSource(PlainSource):
    """Each line is cut at its first tab, or `delimiter`. A line with none is all key."""

    schema = pa.schema({"key": pa.string(), "value": pa.string()})

    def parse(self, sorting: Sorting) -> pa.RecordBatch:
        halves = pc.split_pattern(super().parse(sorting)["value"], self.options.delimiter or "\t", max_splits=1)
        rest = pc.binary_join(pc.list_slice(halves, 1), "")
        return pa.record_batch({"key": pc.list_element(halves, 0), "value": rest})


class NLineSource(PlainSource):
    """A split for every so many lines, for work that is heavy per line."""

    def __init__(self, file: InputFile, request: Request, lines: int) -> None:
        super().__init__(file, request)
        self.lines = lines

    def splits(self, size: int) -> list[Split]:
        if not can_seek(self.file, self.options.encoding):
            return super().splits(size)
        starts, passed = list[int](), 0
        for block in self.read(Split(self.file.name, 0, self.file.size), Cursor()):
            offsets = block.places.offsets(np.arange(-passed % self.lines, block.read, self.lines))
            starts += [] if offsets is None else offsets.tolist()
            passed += block.read
        return [Split(self.file.name, start, end - start) for start, end in pairwise([0, *starts[1:], self.file.size])]
