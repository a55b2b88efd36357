"""Delimited text: CSV, TSV and their relatives."""

import codecs
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqmap.arrays import NO_ROWS, Flags, Ints, flags
from dqmap.counters import BAD_QUOTES, HEADER, WRONG_FIELDS
from dqmap.formats.columns import Request
from dqmap.formats.files import InputFile
from dqmap.formats.header import find_layout, split_names
from dqmap.formats.headings import Heading
from dqmap.formats.lines import LineSource, Sorting
from dqmap.formats.records import Records
from dqmap.formats.text import TextWindow
from dqmap.mapper import Spelling


class DelimitedSource(LineSource):
    block_scale = 1.5

    def __init__(self, file: InputFile, request: Request) -> None:
        with TextWindow(file, request.options.encoding) as window:
            layout = find_layout(window, request)
        super().__init__(file, request.options, layout.dialect, layout.preamble)
        self.places = {name: place for place, name in enumerate(request.bind(layout.names)) if name}
        self.named, self.width = len(layout.names), len(layout.names) + layout.spare
        self.schema = pa.schema([(name, pa.string()) for name in self.places])
        self.spelling, self.warnings = Spelling(layout.dialect.delimiter.decode()), layout.warnings
        may_repeat = request.options.header and not file.is_part  # in a part, a row like the header is data
        self.later_headers = _later_headers(Heading.of(layout.names, request)) if may_repeat else None

    def parse(self, sorting: Sorting) -> pa.RecordBatch:
        records = sorting.records
        if self.later_headers:
            sorting.skip(HEADER, self.later_headers.find(records, sorting.is_row, self.width))
        unclosed = "has a quoted field that does not close right before a separator or a line end"
        sorting.reject(BAD_QUOTES, records.unclosed, unclosed)
        lost = "has a quoted field that is not set off by a separator"
        sorting.reject(BAD_QUOTES, records.lost_separator, lost, each_line=True)
        self._reject_wrong_fields(sorting)
        self.reject_bad_bytes(sorting)
        columns = records.columns(np.flatnonzero(sorting.is_row), list(self.places.values()))
        return pa.RecordBatch.from_arrays(columns, schema=self.schema)

    def _reject_wrong_fields(self, sorting: Sorting) -> None:
        records = sorting.records
        widths = records.widths
        if len(wrong := np.flatnonzero(widths != self.width)):
            found = pa.array(widths[wrong]).dictionary_encode()
            messages = [f"has {n} field{'s' * (n != 1)} instead of {self.width}" for n in found.dictionary.to_pylist()]
            sorting.reject(WRONG_FIELDS, wrong, pa.array(messages).take(found.indices), each_line=True)
        rows = np.flatnonzero(sorting.is_row) if self.width > self.named else NO_ROWS
        for spare in records.columns(rows, list(range(self.named, self.width))) if len(rows) else ():
            filled = flags(pc.not_equal(pc.binary_length(pc.ascii_trim_whitespace(spare.view(pa.string()))), 0))
            sorting.reject(WRONG_FIELDS, rows[filled], "has a value after the last named column", each_line=True)


class _LaterHeaders:
    """Finds a header among the rows, as joined files have. Cheap tests leave few records to be looked at."""

    def __init__(self, heading: Heading) -> None:
        self.heading = heading
        # Undeclared columns may have other names there, but one of this many fields must be a declared one.
        self.leading = min(len(heading.order), 1 + sum(name not in heading.required for name in heading.order))
        self.openings = np.zeros((256, 256), bool)  # by a field's first two bytes
        self.openings[ord(" ")] = self.openings[codecs.BOM_UTF8[0], codecs.BOM_UTF8[1]] = True
        for name in heading.forms:
            for opening in _openings(name):
                self.openings[tuple(opening)] = True
        self.initials = self.openings.any(axis=1)

    def find(self, records: Records, is_row: Flags, width: int) -> Ints:
        is_suspect = records.widths > width  # any number of new columns may come first
        is_suspect[self._opening_like_a_name(records)] = True
        suspects: Ints = np.flatnonzero(is_suspect & is_row)
        if not len(suspects):
            return suspects
        raw = records.raw(suspects).view(pa.string())
        return self.heading.repeats(suspects, raw, lambda text: split_names(text, records.dialect)[0])

    def _opening_like_a_name(self, records: Records) -> Ints:
        text, may_open = np.frombuffer(records.data, np.uint8), np.array(self.initials | (self.leading > 1))
        may_open[list(records.dialect.quote)] = True
        owners = np.flatnonzero(may_open.take(records.initials))
        fields = (records.fields.take(owners)[:, None] + np.arange(self.leading)).ravel()
        starts = records.bounds.take(2 * fields, mode="clip")
        first_bytes = text.take(starts, mode="clip")
        likely = np.flatnonzero(self.initials.take(first_bytes))
        likely = likely[self.openings[first_bytes[likely], text.take(starts[likely] + 1, mode="clip")]] // self.leading
        return owners.take(likely)


_later_headers = lru_cache(maxsize=64)(_LaterHeaders)


def _openings(name: str) -> set[bytes]:
    """The first two bytes, or the only one, of the ways to spell `name`."""
    spellings = [{letter.lower(), letter.upper()} if letter not in "_- " else set("_- ") for letter in name[:2]]
    if not spellings:
        return set()
    return {(first + second).encode()[:2] for first in spellings[0] for second in (spellings[1:] or [{""}])[0]}
