"""The rejects as a workbook, for whoever must correct them."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from dqmap.reports.outline import Run, accounts, findings, jobs
from dqmap.reports.rejects import for_a_sheet, reject_batches, without_controls
from dqmap.reports.text import counted, visible

MAX_REJECTS = 1_048_574  # a sheet's rows, less the header and a row that says what is missing
MAX_CHARACTERS = 32_767  # in UTF-16
_WIDTHS = {"file": 28, "line": 10, "reason": 20, "column": 16, "value": 22, "message": 52, "raw": 70, "rules": 24}


def write_workbook(run: Run, path: Path) -> str | None:
    """Returns a warning if some rejects did not fit."""
    total, warning = sum(job.records["rejected"] for job in jobs(run)), None
    if total > MAX_REJECTS:
        warning = f"A sheet holds only the first {MAX_REJECTS:,} of the {total:,} rejects; a .csv file holds them all."
    try:
        with (
            tempfile.TemporaryDirectory(prefix="dqmap-") as scratch,
            xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}) as book,
        ):
            rejects = _Sheet(book, "Rejects", _WIDTHS)
            rejects.add(islice(_rejects(run), MAX_REJECTS))
            rejects.sheet.autofilter(0, 0, rejects.rows - 1, len(_WIDTHS) - 1)
            rejects.add([[warning]])
            summary = _Sheet(book, "Summary", {"reason": 28, "rows": 12, "for example": 70, "file": 28, "line": 10})
            summary.add(_summary(run))
            cut = rejects.cut and f"Too long for Excel, and so cut: {counted(rejects.cut, 'cell')}. Each says so."
            summary.add([note] for note in (warning, cut) if note)
    except FileCreateError as error:
        raise error.args[0] from None
    return warning


def _rejects(run: Run) -> Iterator[tuple[Any, ...]]:
    for batch in reject_batches(run):
        flat = for_a_sheet(batch, without_controls)
        yield from zip(*(flat[name].to_pylist() for name in _WIDTHS), strict=True)


def _summary(run: Run) -> Iterator[list[Any]]:
    for job in jobs(run):
        for found in findings(job, "rejected"):
            for first in found.examples[:1]:
                yield [visible(found.name), found.count, visible(first.message), visible(first.file), first.line]
    yield []
    for job in jobs(run):
        yield [f"{job.status.title()}. {accounts(job)}."]
        yield from ([visible(f"{note.file} could not be read: {note.message}")] for note in job.errors)
        yield from ([visible(f"{gate.metric} {gate.message}")] for gate in job.gates if gate.status == "failed")


class _Sheet:
    """Text is written as text, never as a formula, link or number."""

    def __init__(self, book: Any, name: str, widths: Mapping[str, int]) -> None:
        self.sheet, self.rows, self.cut = book.add_worksheet(name), 1, 0
        self.literal = book.add_format({"quote_prefix": True})  # stays text when the cell is edited, too
        self.plain = book.add_format()
        heading = book.add_format({"bold": True, "bg_color": "#E8EBF0", "bottom": 1})
        for column, (title, width) in enumerate(widths.items()):
            self.sheet.set_column(column, column, width)
            self.sheet.write_string(0, column, title, heading)
        self.sheet.freeze_panes(1, 0)

    def add(self, rows: Iterable[Iterable[str | int | None]]) -> None:
        for row in rows:
            for column, value in enumerate(row):
                if isinstance(value, int):
                    self.sheet.write_number(self.rows, column, value)
                elif value:
                    self._write_text(column, self._fitted(value) if 2 * len(value) > MAX_CHARACTERS else value)
            self.rows += 1

    def _write_text(self, column: int, text: str) -> None:
        if text.startswith("<r>"):  # XlsxWriter would take it for XML of its own, and not escape it
            self.sheet.write_rich_string(self.rows, column, text[:1], self.plain, text[1:])
        else:
            self.sheet.write_string(self.rows, column, text, self.literal if text[0] in "=+-@'" else None)

    def _fitted(self, text: str) -> str:
        units = text.encode("utf-16-le")
        if len(units) <= 2 * MAX_CHARACTERS:
            return text
        self.cut += 1
        kept = units[: 2 * (MAX_CHARACTERS - 100)].decode("utf-16-le", "ignore")
        return f"{kept}… [cut: {len(text) - len(kept):,} more characters do not fit in a cell]"
