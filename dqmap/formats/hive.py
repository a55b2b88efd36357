"""`key=value` folders: how they are spelled, and the columns that they give the files inside."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from urllib.parse import quote, unquote

import pyarrow as pa

from dqmap.formats.columns import Request, fold
from dqmap.formats.files import InputFile
from dqmap.formats.source import Block, Cursor, Source
from dqmap.mapper import Split

NULL = "__HIVE_DEFAULT_PARTITION__"

_FOLDERS = re.compile(r"(?:^|/)((?:[^/=]+=[^/]*/)+)[^/]*\Z")


def folder_name(key: str, value: str | None) -> str:
    text = NULL if value is None else quote(value, safe="")
    if value == NULL or text.upper() == "NULL":  # which DuckDB reads as null
        text = f"%{ord(text[0]):02X}{text[1:]}"
    return f"{quote(key, safe=' ')}={text}"


def folder_values(path: str) -> dict[str, str | None]:
    """From the `key=value` folders right above a file."""
    found = _FOLDERS.search(path) if "=" in path else None
    pairs = (folder.split("=", 1) for folder in found[1].split("/")[:-1]) if found else ()
    return {unquote(key): None if value == NULL else unquote(value) for key, value in pairs}


def with_folder_columns(reader: Callable[[InputFile, Request], Source], file: InputFile, request: Request) -> Source:
    """Opens `file`. Its folders supply the columns that it lacks, where the job wants them."""
    welcome = {fold(name): name for name in request.known_extras} | request.spellings
    takes_any = not request.extras_refused and request.options.extra_columns != "drop"
    values = {
        welcome.get(fold(key), key): value
        for key, value in folder_values(file.name).items()
        if takes_any or fold(key) in (request.spellings if request.options.extra_columns == "drop" else welcome)
    }
    if not values:
        return reader(file, request)
    declared = tuple(
        replace(column, optional=True) if column.name in values else column
        for column in request.declared
        if request.options.header or column.name not in values
    )
    return _InFolders(reader(file, replace(request, declared=declared)), values)


class _InFolders(Source):
    def __init__(self, inner: Source, values: dict[str, str | None]) -> None:
        self.inner, self.file, self.open_ended = inner, inner.file, inner.open_ended
        self.spelling, self.warnings, self.has_footer = inner.spelling, inner.warnings, inner.has_footer
        own = set() if inner.open_ended else set(map(fold, inner.schema.names))
        self.values = {name: value for name, value in values.items() if fold(name) not in own}
        added = [pa.field(name, pa.string()) for name in self.values if name not in inner.schema.names]
        self.schema = pa.schema([*inner.schema, *added])

    def splits(self, size: int) -> list[Split]:
        return self.inner.splits(size)

    def read(self, split: Split, cursor: Cursor) -> Iterator[Block]:
        for block in self.inner.read(split, cursor):
            columns = dict(zip(block.batch.schema.names, block.batch.columns, strict=True))
            for name, value in self.values.items():
                if name not in columns or columns[name].null_count == len(block.numbers):
                    columns[name] = pa.repeat(pa.scalar(value, pa.string()), len(block.numbers))
            yield replace(block, batch=pa.record_batch(columns))
