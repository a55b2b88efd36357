"""What a run record keeps of a file, so that its rejects can be read again once it is gone."""

import base64
from typing import Any

from dqmap.counters import HEADER
from dqmap.formats.source import Source
from dqmap.formats.text import TextWindow

Layout = dict[str, Any]

# By the name of the class, since a reader is imported only for its own format.
_TEXT_FORMATS = {
    "DelimitedSource": "csv",
    "FixedWidthSource": "fixed",
    "JsonLinesSource": "jsonl",
    "JsonArraySource": "jsonl",
}


def layout_of(source: Source) -> Layout | None:
    """None for input that was never a file."""
    reader: Any = getattr(source, "inner", source)  # within the columns that its folders add
    kind = type(reader).__name__
    if kind in _TEXT_FORMATS:
        return _text_layout(reader, _TEXT_FORMATS[kind])
    if kind == "SheetSource":
        return {"format": "xlsx", "names": reader.names}
    if kind == "ParquetSource":
        import pyarrow.parquet as pq

        with reader.file.seekable() as stream:
            schema = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us").schema_arrow.remove_metadata()
        return {"format": "parquet", "schema": base64.b64encode(schema.serialize()).decode()}
    return getattr(reader, "layout", None) if kind == "RejectsSource" else None


def _text_layout(reader: Any, format: str) -> Layout:
    preamble = getattr(reader, "preamble", None)
    size, above = (preamble.size, preamble.records) if preamble else (0, ())
    start = next((offset for offset, counter, _ in above if counter == HEADER), size)
    with TextWindow(reader.file, reader.options.encoding if preamble else reader.encoding) as window:
        header = window.as_saved(window.read(0, size + 4)[0][start:size])
    layout = {"format": format, "encoding": window.plain_encoding, "header": base64.b64encode(header).decode()}
    if format == "csv":
        layout |= {"delimiter": reader.dialect.delimiter.decode(), "spare": reader.width - reader.named}
    return layout
