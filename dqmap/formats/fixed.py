"""Fixed-width text."""

import codecs
from functools import partial
from itertools import accumulate

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqmap.arrays import flags, text_bytes
from dqmap.counters import HEADER, WRONG_FIELDS
from dqmap.errors import UnreadableFile, UsageError, listing
from dqmap.formats.columns import Request
from dqmap.formats.files import InputFile
from dqmap.formats.header import check_is_text
from dqmap.formats.headings import Heading, find_header
from dqmap.formats.lines import LineSource, Preamble, Sorting
from dqmap.formats.marks import Dialect
from dqmap.formats.options import InputOptions
from dqmap.formats.text import TextWindow

_TOP_BYTES = 1 << 20
_PADDED_LEFT = r"^( +[^ ]|0\d)"


class FixedWidthSource(LineSource):
    def __init__(self, file: InputFile, request: Request) -> None:
        options, spans = request.options, request.options.spans
        if missing := request.missing(list(spans)):
            raise UsageError(f"input.widths lacks the column {listing(missing)}; add it, or set `optional: true`")
        with TextWindow(file, options.encoding) as window:
            data, final = window.read(0, _TOP_BYTES)
        check_is_text(data)
        text = data.removeprefix(codecs.BOM_UTF8)
        lines = text.splitlines(keepends=True)[: None if final else -1]
        above, header = find_header((_cells(options, line) for line in lines), request)
        if not final and len(above) == len(lines):
            raise UnreadableFile(f"no row ends within its first {_TOP_BYTES >> 20} MiB; each record needs a line end")
        offsets = list(accumulate(map(len, lines[: len(above)]), initial=len(data) - len(text)))
        records = tuple((offset, counter, 1) for offset, counter in zip(offsets, above, strict=False))
        super().__init__(file, options, Dialect(comment=options.comment.encode()), Preamble(records, offsets[-1]))
        bound = request.bind(list(spans))
        if header and list(map(request.declared_name, header)) != list(map(request.declared_name, spans)):
            raise UnreadableFile("its header has the columns in another order than `widths` gives them")
        self.spans = {name: span for name, span in zip(bound, spans.values(), strict=True) if name}
        self.width = max(end for _, end in spans.values())
        self.typed = {column.name for column in request.declared if column.type != pa.string()}
        self.heading = Heading.of(header, request) if header else None
        self.schema = pa.schema(dict.fromkeys(self.spans, pa.string()))

    def parse(self, sorting: Sorting) -> pa.RecordBatch:
        self.reject_bad_bytes(sorting)
        rows = np.flatnonzero(sorting.is_row)
        lines = sorting.records.raw(rows).view(pa.string())
        is_ascii = text_bytes(lines).max(initial=0) < 0x80
        if not is_ascii:
            lines = pc.utf8_ltrim(lines, "\ufeff")  # joined files leave one on a line
        if self.heading:
            sorting.skip(HEADER, self.heading.repeats(rows, lines, partial(_cells, self.options)))
        lengths = (pc.binary_length if is_ascii else pc.utf8_length)(lines).to_numpy()
        long = np.flatnonzero(lengths > self.width)
        long = long[pc.utf8_length(pc.ascii_rtrim(lines.take(long), " ")).to_numpy() > self.width]
        sorting.reject(WRONG_FIELDS, rows[long], f"is longer than the {self.width} characters that `widths` gives")
        columns = []
        for name, (start, end) in self.spans.items():
            if is_ascii:
                field = pc.binary_slice(lines.view(pa.binary()), start, end).view(pa.string())
            else:
                field = pc.utf8_slice_codeunits(lines, start, end)
            # A line may lack its last spaces, but a number that is padded on the left ends where its field does.
            if name in self.typed and len(short := np.flatnonzero((lengths > start) & (lengths < end))):
                cut = short[flags(pc.match_substring_regex(field.take(short), _PADDED_LEFT))]
                sorting.reject(WRONG_FIELDS, rows[cut], f"is cut off within {name}")
            columns.append(pc.ascii_trim(field, " "))
        batch = pa.RecordBatch.from_arrays(columns, schema=self.schema)
        return batch if (kept := sorting.is_row[rows]).all() else batch.filter(kept)


def _cells(options: InputOptions, line: bytes) -> list[str]:
    text = line.decode(errors="replace")
    return [text[start:end].strip() for start, end in options.spans.values()]
