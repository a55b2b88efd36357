"""Chooses the reader for a file."""

import codecs
import re
from collections.abc import Callable
from importlib import import_module

from dqmap.formats.columns import Request
from dqmap.formats.files import InputFile
from dqmap.formats.hive import with_folder_columns
from dqmap.formats.source import Source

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
    module, name = _READERS[_format_of(file, request)]
    reader: Callable[[InputFile, Request], Source] = getattr(import_module(f"dqmap.formats.{module}"), name)
    return with_folder_columns(reader, file, request)


def _format_of(file: InputFile, request: Request) -> str:
    if named := "fixed" if request.options.widths else request.options.format or file.named_format:
        return named
    start = file.start(4096).removeprefix(codecs.BOM_UTF8)
    return next((format for format, magic in _MAGIC.items() if re.match(magic, start)), "csv")
