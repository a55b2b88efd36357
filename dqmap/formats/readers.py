"""Chooses the reader for a file."""

import codecs
import re
from collections.abc import Callable, Iterator
from importlib import import_module

import pyarrow as pa

from dqmap.formats.columns import Request
from dqmap.formats.files import InputFile
from dqmap.formats.hive import with_folder_columns
from dqmap.formats.source import Block, Cursor, Source
from dqmap.mapper import Split

# Each is imported on first use, so that a job pays only for its own formats.
_READERS = {
    "csv": ("delimited", "DelimitedSource"),
    "fixed": ("fixed", "FixedWidthSource"),
    "jsonl": ("jsonl", "JsonLinesSource"),
    "json": ("jsonarray", "open_json"),
    "parquet": ("parquet", "ParquetSource"),
    "xlsx": ("sheets", "SheetSource"),
}
_MAGIC = {
    "parquet": rb"PAR1[\x00-\x1f]",
    "xlsx": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "json": rb"\s*\[\s*(\{|\]\s*\Z)",
    "jsonl": rb'\s*\{\s*["}]',
}


def open_source(file: InputFile, request: Request) -> Source:
    """Learns the layout of `file`, reading no more than that takes. Raises `UnreadableFile`."""
    if not file.size and file.is_part and (file.named_format == "jsonl" or not request.options.header):
        return _EmptyPart(file)
    module, name = _READERS[_format_of(file, request)]
    reader: Callable[[InputFile, Request], Source] = getattr(import_module(f"dqmap.formats.{module}"), name)
    return with_folder_columns(reader, file, request)


class _EmptyPart(Source):
    """What a split with no clean row leaves in a format that has no header."""

    def __init__(self, file: InputFile) -> None:
        self.file, self.schema = file, pa.schema([])

    def splits(self, size: int) -> list[Split]:
        return [Split(self.file.name, 0, 0)]

    def read(self, split: Split, cursor: Cursor) -> Iterator[Block]:
        return iter(())


def _format_of(file: InputFile, request: Request) -> str:
    if named := "fixed" if request.options.widths else request.options.format or file.named_format:
        return named
    start = file.start(4096).removeprefix(codecs.BOM_UTF8)
    return next((format for format, magic in _MAGIC.items() if re.match(magic, start)), "csv")
