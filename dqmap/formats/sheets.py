"""One sheet of a workbook."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineSheet

from dqmap.arrays import Flags, Ints, flags
from dqmap.counters import BLANK, COMMENT, FOOTER, HEADER, WRONG_FIELDS
from dqmap.errors import UnreadableFile, listing, suggest
from dqmap.formats import workbooks
from dqmap.formats.cells import SheetColumn, as_object, spelled
from dqmap.formats.columns import Request
from dqmap.formats.files import InputFile
from dqmap.formats.headings import Heading, NoHeader, find_header, match_footer, stated_rows
from dqmap.formats.source import Block, Cursor, Places, Source
from dqmap.mapper import Failure, Split

BLOCK_CELLS = 1 << 18

Row = list[Any]


class SheetSource(Source):
    def __init__(self, file: InputFile, request: Request) -> None:
        self.file, self.options, self.has_footer = file, request.options, request.options.footer is not None
        self.sheet_name, self.warnings = _choose_sheet(file, request)
        sheet, unsaved = workbooks.load_sheet(file, self.sheet_name)
        if unsaved:
            raise UnreadableFile(
                f"cell {unsaved} holds a formula with no saved result; open it in a spreadsheet program and save it"
            )
        self.above, header = _header(sheet, request)
        self.used, names = self._columns(sheet, header, request)
        self.names = [name.strip() or f"column_{place}" for place, name in enumerate(names, 1)]
        self.places = {name: place for place, name in enumerate(request.bind(names)) if name}
        self.typed = {column.name for column in request.declared if column.type != pa.string()}
        self.schema = pa.schema(dict.fromkeys(self.places, pa.string()))
        self.heading = Heading.of(names, request) if header else None

    def splits(self, size: int) -> list[Split]:
        return [Split(self.file.name, 0, self.file.size)]

    def read(self, split: Split, cursor: Cursor) -> Iterator[Block]:
        sheet, _ = workbooks.load_sheet(self.file, self.sheet_name)
        workbooks.forget()
        cursor.above, cursor.lines = Counter(self.above), len(self.above)
        footer = self._find_footer(sheet, cursor) if self.has_footer else -1
        rows = _rows(sheet, cursor.lines)
        while chunk := list(islice(rows, 1 + BLOCK_CELLS // max(sheet.width, 1))):
            yield self._block(chunk, cursor.lines, footer - cursor.lines)
            cursor.lines += len(chunk)
        cursor.ended = split.end

    def _columns(self, sheet: CalamineSheet, header: Sequence[str], request: Request) -> tuple[list[int], list[str]]:
        """Where the table's columns are, and their names. An unnamed, empty one is only a margin."""
        named = [place for place, name in enumerate(header) if name.strip()]
        unsure = set(range(named[-1] if named else sheet.width)) - set(named)
        for row in _rows(sheet, len(self.above)):
            if not (unsure := {place for place in unsure if row[place] is None}):
                break
        if named:
            used = [place for place in range(named[-1] + 1) if place not in unsure]
            return used, [header[place] for place in used]
        # With no header, only a column's place tells which it is, so a margin is dropped only if there is room.
        names = [column.name for column in request.declared] or [""] * sheet.width
        left = sheet.start[1] if sheet.start else 0
        first = min(next((p for p in range(sheet.width) if p not in unsure), 0), max(sheet.width - len(names), -left))
        return list(range(first, first + len(names))), names

    def _find_footer(self, sheet: CalamineSheet, cursor: Cursor) -> int:
        place, last = -1, list[Any]()
        for number, row in enumerate(_rows(sheet, cursor.lines), cursor.lines):
            text = "".join(map(spelled, row)).strip()
            if text and not (self.options.comment and text.startswith(self.options.comment)):
                place, last = number, row
        line = ",".join(map(spelled, last[max(self.used[0], 0) :]))
        if place < 0 or not (found := match_footer(line, self.options, ",")):
            return -1
        cursor.footer_rows = stated_rows(found)
        return place

    def _block(self, rows: list[Row], rows_before: int, footer: int) -> Block:
        stored = dict(enumerate(map(SheetColumn, zip(*rows, strict=True))))
        columns = [stored.pop(place) if place in stored else SheetColumn([None] * len(rows)) for place in self.used]
        beyond = list(stored.values())
        text = _joined([*columns, *beyond], len(rows))
        skips = {BLANK: flags(pc.equal(text, "")), FOOTER: np.arange(len(rows)) == footer}
        if self.options.comment:
            skips[COMMENT] = flags(pc.starts_with(text, self.options.comment))
        is_row = ~np.logical_or.reduce(list(skips.values()))
        skips[HEADER] = self._repeated_headers(rows, text, is_row)
        is_row &= ~skips[HEADER]
        too_wide = is_row & flags(pc.not_equal(_joined(beyond, len(rows)), ""))
        failure = Failure(WRONG_FIELDS, np.flatnonzero(too_wide), "has a value outside the named columns")
        numbers = np.flatnonzero(is_row & ~too_wide)
        values = {
            name: columns[p].typed() if name in self.typed else columns[p].text for name, p in self.places.items()
        }
        return Block(
            len(rows),
            pa.record_batch(values).take(numbers),
            numbers,
            _SheetPlaces(rows, self.names, [*self.used, *stored], rows_before),
            [failure] if len(failure.rows) else [],
            {counter: int(mask.sum()) for counter, mask in skips.items() if mask.any()},
        )

    def _repeated_headers(self, rows: list[Row], text: pa.Array, is_row: Flags) -> Flags:
        repeats = np.zeros(len(rows), bool)
        if self.heading:
            for number in self.heading.suspects(np.flatnonzero(is_row), text.filter(is_row))[0]:
                names = [spelled(cell) for p, cell in enumerate(rows[number]) if cell is not None or p in self.used]
                repeats[number] = self.heading.is_repeated_by(names)
        return repeats


@dataclass(frozen=True)
class _SheetPlaces(Places):
    rows: list[Row]
    names: list[str]
    order: list[int]
    rows_before: int

    def lines(self, numbers: Ints) -> Ints:
        return numbers + (self.rows_before + 1)

    def raw(self, numbers: Ints) -> tuple[pa.Array, pa.Array | None]:
        rows = (dict(enumerate(self.rows[number])) for number in numbers.tolist())
        return pa.array([as_object(self.names, list(map(row.get, self.order))) for row in rows], pa.string()), None


def _rows(sheet: CalamineSheet, first: int = 0) -> Iterator[Row]:
    """From the top of the sheet, and from its first column that holds a value."""
    return islice(sheet.iter_rows(preserve_errors=True, empty_as_none=True), first, None) if sheet.start else iter(())


def _header(sheet: CalamineSheet, request: Request) -> tuple[list[str], Sequence[str]]:
    return find_header((list(map(spelled, row)) for row in _rows(sheet)), request)


def _joined(columns: Sequence[SheetColumn], count: int) -> pa.Array:
    texts = [pa.nulls(count, pa.string()), *(column.text for column in columns)]
    return pc.utf8_trim_whitespace(pc.binary_join_element_wise(*texts, " ", null_handling="replace"))


def _choose_sheet(file: InputFile, request: Request) -> tuple[str, tuple[str, ...]]:
    """The sheet that `sheet` names, or else the only one that could be meant, with a warning if others hold values."""
    visible, wanted = workbooks.sheet_names(file), request.options.sheet
    if wanted is not None:
        known = {str(number): name for number, name in enumerate(visible, 1)}
        known |= {name.casefold().strip(): name for name in visible}
        if wanted.casefold().strip() not in known:
            raise UnreadableFile(f"it has no sheet '{wanted}'; {suggest(wanted, visible)}")
        return known[wanted.casefold().strip()], ()
    filled, fitting = list[str](), list[str]()
    for name in reversed(visible):  # the first is the likeliest, and the last one loaded is kept
        if (sheet := workbooks.load_sheet(file, name)[0]).start:
            filled.insert(0, name)
            if _has_header(sheet, request):
                fitting.insert(0, name)
        del sheet
    choices = [name for name in fitting if visible[name]] or fitting or filled[:1]
    if not choices:
        raise UnreadableFile("it has no sheet with a value in it")
    if len(choices) > 1:
        raise UnreadableFile(f"several sheets hold rows ({listing(choices)}); name one with `input: {{sheet: ...}}`")
    if others := [name for name in filled if name != choices[0]]:
        return choices[0], (f"only the sheet '{choices[0]}' was read, not {listing(others)}; set `sheet` to confirm",)
    return choices[0], ()


def _has_header(sheet: CalamineSheet, request: Request) -> bool:
    try:
        _header(sheet, request)
    except UnreadableFile as error:
        return not isinstance(error, NoHeader)
    return True
