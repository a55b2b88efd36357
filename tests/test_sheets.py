import datetime as dt
import json
import zipfile
from decimal import Decimal
from pathlib import Path

import openpyxl
import pytest
import xlsxwriter
from openpyxl.utils.datetime import CALENDAR_MAC_1904
from support import ANY_REJECTS, rows, write

import dqmap
from dqmap.formats import workbooks

ID_QTY = {"id": {"type": "int", "required": True}, "qty": {"type": "int"}}


def with_openpyxl(sheets, from_1904=False):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    if from_1904:
        workbook.epoch = CALENDAR_MAC_1904
    for name, table in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in table:
            sheet.append(row)
    workbook.save("in.xlsx")


def with_xlsxwriter(sheets, from_1904=False):
    with xlsxwriter.Workbook("in.xlsx", {"date_1904": from_1904, "default_date_format": "dd/mm/yy hh:mm"}) as workbook:
        for name, table in sheets.items():
            sheet = workbook.add_worksheet(name)
            for number, row in enumerate(table):
                sheet.write_row(number, 0, row)


@pytest.fixture(params=[with_openpyxl, with_xlsxwriter])
def save(request):
    return request.param


def clean(columns=ID_QTY, **options):
    return dqmap.clean("in.xlsx", {"input": options, "columns": columns, "gates": ANY_REJECTS}, "out", mode="overwrite")


def values():
    return [tuple(row.values()) for row in rows()]


def rejects(result):
    return [(reject["line"], reject["reason"]) for reject in result.rejects.to_pylist()]


def refusal(columns=ID_QTY, **options):
    [error] = clean(columns, **options).errors
    return error.message


@pytest.mark.parametrize("from_1904", [False, True])
def test_dates_in_both_systems(save, from_1904):
    day, moment = dt.date(2026, 3, 4), dt.datetime(2026, 3, 4, 23, 59, 59)
    save({"S": [["on", "at"], [day, moment], ["05/03/2026", day], [moment, moment], [46085, moment]]}, from_1904)
    result = clean({"on": {"type": "date", "format": "%d/%m/%Y"}, "at": {"type": "timestamp"}})
    assert values() == [(day, moment), (dt.date(2026, 3, 5), dt.datetime(2026, 3, 4))]
    assert rejects(result) == [(4, "BAD_ON"), (5, "BAD_ON")]


def test_mixed_columns_and_numbers_as_text(save):
    table = [
        [1, 19.99, "007"],
        ["2", " 5.10", 123456789012],
        [3.0, 4, 1.5],
        [4, 1, True],
        [2.5, 1, "x"],
        [5, 0.125, "x"],
    ]
    save({"S": [["id", "price", "code"], *table, [True, 1, "x"], [6, None, dt.date(2026, 3, 4)]]})
    result = clean({"id": {"type": "int"}, "price": {"type": "decimal", "scale": 2}, "code": {}})
    assert values() == [
        (1, Decimal("19.99"), "007"),
        (2, Decimal("5.10"), "123456789012"),
        (3, 4, "1.5"),
        (4, 1, "TRUE"),
        (6, None, "2026-03-04"),
    ]
    assert rejects(result) == [(6, "BAD_ID"), (7, "BAD_PRICE"), (8, "BAD_ID")]
    assert json.loads(result.rejects["raw"][0].as_py()) == {"id": 2.5, "price": 1, "code": "x"}


@pytest.mark.parametrize("margin", [[], [None, None]])
def test_every_row_is_counted_under_its_own_number(save, margin):
    header = ["Qty ", "ID"]
    table = [[], ["Sales, March"], [], header, [4, 1], [], [" "], ["# late"], header, ["x", 2], [5, 3, 9], ["TOTAL", 3]]
    save({"S": [margin + row for row in table]})
    result = clean(comment="#", footer=r"TOTAL,(?P<rows>\d+)")
    assert values() == [(1, 4)]
    assert rejects(result) == [(10, "BAD_QTY"), (11, "WRONG_FIELDS")]
    assert result.counters == {
        "BLANK": 4,
        "TITLE": 1,
        "HEADER": 2,
        "COMMENT": 1,
        "FOOTER": 1,
        "GOOD": 1,
        "BAD_QTY": 1,
        "WRONG_FIELDS": 1,
    }


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        ([[1, 4], ["id", "qty"], [2, 5]], {}, "line 1 is above the header"),
        ([[1], ["id", "qty"], [2, 5]], {}, "line 1 is above the header"),
        ([["id", "qty"], [2, 5], ["qty", "id"], [6, 3]], {}, "another order"),
        ([["id", "qty", "QTY"], [2, 5, 6]], {}, "more than once"),
        ([["id", "qtty"], [2, 5]], {}, "lacks the column qty"),
        ([["id", "qty"], [2, 5], ["TOTAL", 2]], {"footer": r"TOTAL,(?P<rows>\d+)"}, "footer"),
        ([["id", "qty"], [2, 5]], {"footer": "TOTAL"}, "footer"),
        ([], {}, "no sheet with a value"),
    ],
)
def test_an_unreadable_sheet(table, options, cause):
    with_xlsxwriter({"S": table})
    assert cause in refusal(**options)


def test_no_header_and_no_rules(save):
    save({"S": [["Sales"], [None, 4], [2, 5]]})
    clean({"id": {"type": "int"}, "qty": {"type": "int"}}, header=False, skip_lines=1)
    assert values() == [(None, 4), (2, 5)]
    save({"S": [[], ["a", "b"], [1, 2], [1, 2, 3]]})
    assert dqmap.check("in.xlsx").counters == {"BLANK": 1, "HEADER": 1, "GOOD": 1, "WRONG_FIELDS": 1}


def test_an_error_cell_is_never_null():
    with_openpyxl({"S": [["id", "qty", "note"], [1, "#DIV/0!"], [2, 5, "#N/A"]]})
    assert clean().rejects["value"].to_pylist() == ["#DIV/0!"]
    assert values() == [(2, 5, "#N/A")]


def test_a_formula_gives_its_saved_result():
    with xlsxwriter.Workbook("in.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["id", "qty"])
        sheet.write_formula(1, 0, "=1+1", value=2)
    clean()
    assert values() == [(2, None)]
    with_openpyxl({"S": [["id", "qty"], [1, "=1+1"]]})
    assert "cell B2 holds a formula with no saved result" in refusal()


def test_several_sheets(save):
    save({"Notes": [["Read me"]], "March": [["id", "qty"], [1, 4]], "Empty": []})
    assert (clean().status, values()) == ("warned", [(1, 4)])
    save({"March": [["id", "qty"], [1, 4]], "April & May": [["id", "qty"], [2, 5]]})
    assert "several sheets" in refusal()
    for sheet in ("april & may", "2"):
        assert (clean(sheet=sheet).status, values()) == ("passed", [(2, 5)])
    assert "did you mean 'March'" in refusal(sheet="Marhc")


def test_the_cell_limit_from_both_sides(monkeypatch):
    with_xlsxwriter({"S": [["id", "qty"], [1, 4], [2, 5]]})
    monkeypatch.setattr(workbooks, "MAX_CELLS", 6)
    assert clean().passed
    monkeypatch.setattr(workbooks, "MAX_CELLS", 5)
    assert "limit of 5 cells" in refusal()


def test_a_far_cell_counts_only_if_it_holds_a_value():
    for value in (None, "stray"):
        with xlsxwriter.Workbook("in.xlsx") as workbook:
            sheet = workbook.add_worksheet()
            sheet.write_row(0, 0, ["id", "qty"])
            sheet.write_row(1, 0, [1, 4])
            sheet.write("XFD1048576", value, workbook.add_format({"bold": True}))
        assert "row 1,048,576 and column 16,384" in refusal() if value else clean().passed


def test_the_expanded_size_limit_from_both_sides(monkeypatch):
    with_xlsxwriter({"S": [["id", "qty"], [1, 4]]})
    with zipfile.ZipFile("in.xlsx") as archive:
        size = sum(part.file_size for part in archive.infolist())
    monkeypatch.setattr(workbooks, "MAX_EXPANDED_BYTES", size)
    assert clean().passed
    monkeypatch.setattr(workbooks, "MAX_EXPANDED_BYTES", size - 1)
    assert "larger than the limit" in refusal()


def test_damaged_workbooks():
    with_xlsxwriter({"S": [["id", "qty"], [1, 4]]})
    whole = Path("in.xlsx").read_bytes()
    for content, cause in [(whole[:-30], "cut off"), (b"", "zero bytes"), (b"id,qty\n1,4\n", "not a workbook")]:
        write("in.xlsx", content)
        assert cause in refusal()


@pytest.mark.parametrize("field", [6, 8, 10], ids=["version", "encrypted", "method"])
def test_a_damaged_zip_directory(field):
    with_xlsxwriter({"S": [["id", "qty"], [1, 4]]})
    content = bytearray(Path("in.xlsx").read_bytes())
    content[content.rindex(b"xl/worksheets/sheet1.xml") - 46 + field] ^= 0x81
    write("in.xlsx", content)
    assert "damaged" in refusal()


def test_a_title_beside_the_table_adds_no_column():
    with_xlsxwriter({"S": [["Sales", None, None, "page 1"], ["March"], [None, "id", "qty"], [None, 1, 4]]})
    assert clean({"id": {}, "qty": {}}, extra_columns="fail").counters == {"TITLE": 2, "HEADER": 1, "GOOD": 1}
