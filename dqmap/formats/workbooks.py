"""Opens a workbook's sheets, unless they would take too much memory or lack values."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import IO
from xml.etree import ElementTree

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from dqmap.errors import UnreadableFile
from dqmap.formats.archives import is_workbook
from dqmap.formats.files import InputFile
from dqmap.formats.source import ZERO_BYTES

MAX_EXPANDED_BYTES = 1 << 30
MAX_CELLS = 30_000_000  # in the rectangle from A1 that holds a sheet's values

_NO_RESULT = re.compile(rb"(?:</f>|<f\b[^<>]*/>)\s*(?:<v\s*/>|<v></v>)?\s*</c>")
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)  # zipfile has no one base for them
_TOO_LARGE = "; save it as CSV, which has no such limit"


def sheet_names(file: InputFile) -> dict[str, bool]:
    """Whether each worksheet is visible."""
    with _damage_explained():
        sheets = _workbook(file)[0].sheets_metadata
    return {s.name: s.visible == SheetVisibleEnum.Visible for s in sheets if s.typ == SheetTypeEnum.WorkSheet}


@lru_cache(maxsize=1)  # a sheet can only be loaded whole, and is needed for its header and then for its rows
def load_sheet(file: InputFile, name: str) -> tuple[CalamineSheet, str | None]:
    """The sheet, and the first of its cells that holds a formula with no saved result."""
    with _damage_explained():
        workbook, archive = _workbook(file)
        unsaved = None
        if archive and "xl/workbook.xml" in archive.namelist():
            with archive.open(_part_of(archive, name)) as xml:
                unsaved = _survey(xml, name)
        return workbook.get_sheet_by_name(name, load_merged_cells=False), unsaved


def forget() -> None:
    load_sheet.cache_clear()
    _workbook.cache_clear()


@lru_cache(maxsize=1)
def _workbook(file: InputFile) -> tuple[CalamineWorkbook, zipfile.ZipFile | None]:
    with file.seekable() as stream:
        size = stream.size()
        if not size:
            raise UnreadableFile(ZERO_BYTES)
        data = stream.read() if size <= MAX_EXPANDED_BYTES else b""
    archive = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(b"PK") else None
    if archive and not is_workbook(archive.infolist()):
        raise UnreadableFile("it is a zip archive inside another archive, or under a workbook's name; unpack it first")
    if (sum(part.file_size for part in archive.infolist()) if archive else size) > MAX_EXPANDED_BYTES:
        raise UnreadableFile(f"expanded, it is larger than the limit of {MAX_EXPANDED_BYTES >> 20:,} MiB{_TOO_LARGE}")
    return CalamineWorkbook.from_filelike(io.BytesIO(data)), archive


def _part_of(archive: zipfile.ZipFile, name: str) -> str:
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    ids = [
        value for sheet in sheets if sheet.get("name") == name for key, value in sheet.items() if key.endswith("}id")
    ]
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = {link.get("Id"): link.get("Target", "") for link in links}[ids[0]].lstrip("/").removeprefix("xl/")
    return {part.lower(): part for part in archive.namelist()}[f"xl/{target.lower()}"]


def _survey(xml: IO[bytes], name: str) -> str | None:
    """Loading takes memory for each cell of the rectangle, so one stray value far away could take all there is."""
    height, width, rest, unsaved = 0, 0, b"", None
    while chunk := xml.read(4 << 20):
        data, _, rest = (rest + chunk).rpartition(b"row>")
        if len(rest) > 64 << 20:
            raise UnreadableFile(f"a row of its sheet '{name}' is larger than the limit of 64 MiB{_TOO_LARGE}")
        rows, columns = _extent(data)
        height, width = max(height, rows), max(width, columns)
        if height * width > MAX_CELLS:
            raise UnreadableFile(
                f"its sheet '{name}' has values as far as row {height:,} and column {width:,}, past the limit of "
                f"{MAX_CELLS:,} cells; clear any stray cell, or save it as CSV"
            )
        for formula in _NO_RESULT.finditer(data) if not unsaved and b"<f" in data else ():
            tag = data[data.rfind(b"<c", 0, formula.start()) : formula.start()].partition(b">")[0]
            if b't="str"' not in tag:  # which has empty text as its result
                unsaved = b"".join(re.findall(rb' r="(\w+)"', tag)).decode() or "?"
                break
    return unsaved


def _extent(xml: bytes) -> tuple[int, int]:
    """The last row and column with a value, from references such as ` r="AB12"` in tags that are not empty."""
    text = np.frombuffer(xml + bytes(16), np.uint8)
    at = np.flatnonzero(text == ord("="))
    at = at[(text[at - 1] == ord("r")) & (text[at - 2] <= ord(" ")) & (text[at + 2] >= ord("A"))]
    if b"/>" in xml:
        closers = np.flatnonzero(text == ord(">"))
        at = at[text[closers.take(np.searchsorted(closers, at), mode="clip") - 1] != ord("/")]
    rows, columns, is_open = np.zeros(len(at), np.int64), np.zeros(len(at), np.int64), np.ones(len(at), bool)
    for shift in range(2, 14):
        byte = text.take(at + shift)
        is_open &= byte >= ord("0")
        if not is_open.any():
            break
        is_letter = is_open & (byte >= ord("A"))
        columns = np.where(is_letter, 26 * columns + (byte & 31), columns)
        rows = np.where(is_open & ~is_letter, 10 * rows + (byte & 15), rows)
    return int(rows.max(initial=0)), int(columns.max(initial=0))


@contextmanager
def _damage_explained() -> Iterator[None]:
    try:
        yield
    except PasswordError:
        raise UnreadableFile("it is protected by a password; save it without one") from None
    except (CalamineError, LookupError, ElementTree.ParseError, *_ZIP_ERRORS) as error:
        raise UnreadableFile(f"it is not a workbook, or is cut off or damaged ({error}); ask for it again") from None
