"""`--rejects` in each format."""

import csv
import json
import re
from pathlib import Path

import openpyxl
import pytest
from hostile import TEXTS, hostile_job
from support import ORDERS_RULES, write

import dqmap
from dqmap.reports import workbook

ORDERS = b'order_id,item,amount\n1,chai,10\n2,"vada, hot",-5\n3,idli\nx,dosa,007x\n'


def csv_rows(delimiter=","):
    with Path("r.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))


def sheet_rows(name):
    return list(openpyxl.load_workbook("r.xlsx")[name].values)


def test_csv_has_a_row_for_each_reject():
    dqmap.check(write("a.csv", ORDERS), ORDERS_RULES, rejects="r.csv")
    header, *rows = Path("r.csv").read_text().splitlines()
    assert header == "file,line,offset,reason,rules,column,value,message,raw,raw_bytes"
    assert rows[0] == 'a.csv,3,31,BAD_AMOUNT,amount.gt,amount,-5,amount must be greater than 0,"2,""vada, hot"",-5",'
    assert [row[4] for row in csv_rows()[1:]] == ["amount.gt", "", "order_id.type, amount.type"]


def test_csv_starts_with_a_byte_order_mark_only_if_excel_needs_one():
    dqmap.check(write("a.csv", ORDERS + "5,café\n".encode() + b"6,caf\xe9,1\n"), ORDERS_RULES, rejects="r.csv")
    assert Path("r.csv").read_bytes().startswith(b"\xef\xbb\xbffile,")
    assert [row[-2:] for row in csv_rows()[-2:]] == [["5,café", ""], ["6,caf\ufffd,1", b"6,caf\xe9,1".hex()]]


@pytest.mark.parametrize("delimiter", ",;\t")
def test_no_csv_cell_is_a_formula_under_any_list_separator(delimiter):
    result = dqmap.check(*hostile_job(), rejects="r.csv")
    cells = [cell for row in csv_rows(delimiter) for cell in row]
    assert not [cell for cell in cells if re.match(r'[ "]*[-=+@]', cell) or "\x1b" in cell]
    exact = [bytes.fromhex(row[-1]).decode() or row[-2] for row in csv_rows()[1:]]
    assert exact == result.rejects["raw"].to_pylist()


def test_negative_numbers_are_left_alone():
    dqmap.check(write("a.csv", "order_id;item;amount\n1;-;-2,50\n"), ORDERS_RULES, rejects="r.csv")
    assert [csv_rows()[1][place] for place in (6, 8, 9)] == ["-2,50", "1;-;-2,50", ""]


def test_json_lines_are_exact():
    file, rules = hostile_job()
    write(file, Path(file).read_bytes() + b"\xff\n")
    expected = dqmap.check(file, rules, rejects="r.jsonl").rejects.to_pylist()
    expected[-1]["raw_bytes"] = "ff"
    assert [json.loads(line) for line in Path("r.jsonl").read_bytes().splitlines()] == expected
    assert [reject["value"] for reject in expected[:-1]] == TEXTS


def test_the_workbook_lists_the_rejects_and_sums_them_up():
    dqmap.check(write("a.csv", ORDERS), ORDERS_RULES, rejects="r.xlsx")
    header, first, *others = sheet_rows("Rejects")
    assert header[:6] == ("file", "line", "reason", "column", "value", "message")
    assert (first[:6], len(others)) == (("a.csv", 3, "BAD_AMOUNT", "amount", "-5", "amount must be greater than 0"), 2)
    assert [row[:2] for row in sheet_rows("Summary")[1:4]] == [
        ("BAD_AMOUNT", 1),
        ("BAD_ORDER_ID", 1),
        ("WRONG_FIELDS", 1),
    ]


def test_no_workbook_cell_is_a_formula():
    dqmap.check(*hostile_job(), rejects="r.xlsx")
    cells = [cell for sheet in openpyxl.load_workbook("r.xlsx") for row in sheet for cell in row]
    assert {cell.data_type for cell in cells} == {"s", "n"}
    values = [row[4] for row in sheet_rows("Rejects")[1:]]
    assert values[2:-1] == TEXTS[2:-1]
    assert values[1] == r"\x1b[2J\x1b]0;title\x07"


def test_the_workbook_says_what_it_cuts(monkeypatch):
    monkeypatch.setattr(workbook, "MAX_REJECTS", 2)
    result = dqmap.check(write("a.csv", "a,b\n" + "😀" * 20_000 + "\n1\n2\n"), rejects="r.xlsx")
    _, long, _, last = sheet_rows("Rejects")
    kept, missing = re.fullmatch(r"(😀+)… \[cut: ([\d,]+) more .*", long[6]).groups()
    assert len(kept) + int(missing.replace(",", "")) == 20_000
    assert len(long[6].encode("utf-16-le")) <= 2 * 32_767
    assert "only the first 2 of the 3 rejects" in last[0] == result.warnings[0].message
    assert [row[0] for row in sheet_rows("Summary")[-2:]] == [
        last[0],
        "Too long for Excel, and so cut: 1 cell. Each says so.",
    ]


@pytest.mark.parametrize("name", ["r.csv", "r.jsonl", "R.XLSX", "r.parquet"])
def test_only_its_owner_can_read_the_file_and_no_old_reject_stays_in_it(name):
    Path(write(name, "stale")).chmod(0o644)
    dqmap.check(write("a.csv", "a\n1\n"), rejects=name)
    assert Path(name).stat().st_mode & 0o777 == 0o600
    assert b"stale" not in Path(name).read_bytes()
    assert sorted(path.name for path in Path().iterdir()) == sorted(["a.csv", name])
