"""`dqmap init`: each draft is loaded, and run on the data that it came from."""

import gzip
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from support import cli, rows, write

import dqmap
from dqmap.jobs.draft import draft_rules


def drafted(*files, rejected=0, **options):
    text = draft_rules(files, options)
    result = dqmap.clean(files, write("draft.yaml", text), "out")
    assert (result.passed, result.records["rejected"]) == (True, rejected), text
    return text, yaml.safe_load(text)


def one_column(name, values, delimiter=","):
    return write("in.csv", f"k{delimiter}{name}\n" + "".join(f'x{delimiter}"{value}"\n' for value in values))


@pytest.mark.parametrize(
    ("name", "values", "keys", "first"),
    [
        ("qty", ["-1", "1,234", "N/A"], {"type": "int", "nulls": ["N/A"]}, "-1"),
        ("code", ["00501", "10001", "94103"], {}, "00501"),
        ("zip", ["10001", "94103"], {"sensitive": None}, "10001"),
        ("ref", ["12345678901234567", "22345678901234567"], {}, "12345678901234567"),
        ("lot", ["12E3", "4471"], {"type": None}, "12E3"),
        ("at", ["2026-03-04T10:00+05:30"], {"type": "timestamp", "timezone": "UTC"}, "2026-03-04 04:30:00+00:00"),
        ("price", ["12.00", "3.00"], {"type": "decimal", "scale": 2}, "12.00"),
        ("rate", ["1", "0.0725"], {"type": "decimal", "scale": 4}, "1.0000"),
        ("ratio", ["0.123456789", "1e-9"], {"type": "float"}, "0.123456789"),
        ("total", ["($1,200.50)", "$3.00"], {"type": "decimal", "repair": ["money"]}, "-1200.50"),
        ("total", ["2,50", "1.234,00", "1.500"], {"type": "decimal"}, "2.50"),
        ("paid", ["Yes", "no"], {"type": "bool"}, "True"),
        ("sex", ["F", "F"], {}, "F"),
        ("day", ["04/03/2026", "25/03/2026"], {"type": "date", "format": "%d/%m/%Y"}, "2026-03-04"),
        ("day", ["4/3/26 1:05 PM", "4/25/26"], {"type": "timestamp"}, "2026-04-03 13:05:00"),
        ("day", ["4 Mar 2026", "04.03.2026"], {"type": "date"}, "2026-03-04"),
        ("orderDate", ["20260304", "20260305"], {"type": "date"}, "2026-03-04"),
        ("batch", ["20260304", "20260305"], {"type": "int"}, "20260304"),
        ("version", ["1.2.10", "14.3.11"], {}, "1.2.10"),
        ("status", ["NO", "on hold", "no "] * 10, {"in": ["no", "on hold"], "repair": ["trim", "lower"]}, "no"),
        ("status", ["paid", "open"] * 20 + ["piad"], {"in": None}, "paid"),
        ("phone_calls", ["3", "12"], {"type": "int"}, "3"),
        ("country", ["NA", "IN", "DE"], {"is": "country"}, "NA"),
        ("country", ["in", *["DE"] * 20], {"is": "country", "repair": ["upper"]}, "IN"),
        ("note", ["", ""], {"type": "string"}, "None"),
    ],
)
def test_a_column(name, values, keys, first):
    text, _ = drafted(one_column(name, values))
    found = yaml.load(text, yaml.BaseLoader)["columns"][name]
    expected = {"type": None} | {key: str(value) if isinstance(value, int) else value for key, value in keys.items()}
    assert {key: found.get(key) for key in expected} == expected
    assert str(rows()[0][name]) == first


def test_a_few_dirty_values_leave_a_number_column_a_number():
    text, rules = drafted(one_column("qty", [*range(1, 97), "abc", "1O", "?!", "five"]), rejected=4)
    assert rules["columns"]["qty"]["type"] == "int"
    assert "4 of 100 values fail" in text


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (["04/03/2026", "05/06/2026"], ["%d/%m/%Y", "%m/%d/%Y"]),
        (["25/03/2026", "03/25/2026"], ["%d/%m/%Y", "%m/%d/%Y"]),
        (["1.234", "2.500"], ["decimal_mark"]),
        (["$5.00", "€5.00"], ["currency"]),
        (["2026-03-04 10:00", "2026-03-04 10:00+05:30"], ["timezone"]),
    ],
)
def test_what_is_ambiguous_is_asked_and_not_guessed(values, words):
    text, rules = drafted(one_column("a", values, ";"))
    assert "type" not in rules["columns"]["a"]
    assert all(word in text for word in words)


@pytest.mark.parametrize("header", ["id,who,x,y\n", ""])
def test_no_personal_data_is_copied(header):
    people = [("zork", "zork@example.com", "4111111111111111"), ("blip", "blip@example.org", "5500005555555559")]
    text, rules = drafted(write("in.csv", header + "".join(f"{n},{','.join(people[n % 2])}\n" for n in range(90))))
    assert not any(value in text for person in people for value in person)
    assert [keys.get("sensitive") for keys in rules["columns"].values()] == [None, None, True, True]
    assert len(rows()) == 90


@pytest.mark.parametrize("title", ["Sales report\n\nMarch\n", "Sales report;;\n;;\n"])
@pytest.mark.parametrize("body", ["1;x;2,5\n2;y;3\n", "a;b;c\nd;e;f\n"])
def test_titles_above_the_header(title, body):
    _, rules = drafted(write("in.csv", f"{title}id;item;price\n{body}"))
    assert (list(rules["columns"]), len(rows())) == (["id", "item", "price"], 2)


def test_odd_names_stay_text():
    names = ["", "a: b", "#c", 'say "x"', "<<", "größe", "\x1b[31m", "2026", "no"]
    text, _ = drafted(write("in.csv", ",".join(names) + "\n" + ",".join("x" * len(names)) + "\n"))
    assert list(rows()[0]) == ["column_1", *names[1:]]
    assert "\x1b" not in text


def test_several_files_and_formats():
    lines = "".join(json.dumps({"ID": n, "x": n / 4, "ok": True}) + "\n" for n in range(9))
    _, rules = drafted(write("a.csv.gz", gzip.compress(b"id,x\n1,2\n")), write("b.jsonl", lines))
    assert rules["columns"] == {
        "id": {"type": "int", "required": True},
        "x": {"type": "decimal", "scale": 2, "required": True},
        "ok": {"type": "bool", "optional": True},
    }


def test_the_command():
    write("in.csv", "größe\né\n".encode("cp1252"))
    assert "--encoding" in cli("init", "in.csv", status=1).stderr
    write("draft.yaml", cli("init", "in.csv", "--encoding", "cp1252").stdout)
    assert dqmap.check("in.csv", "draft.yaml").passed
    assert "a: {type: int" in cli("init", "-", input="a\n1\n").stdout


def test_stored_types_are_not_narrowed_to_the_sample():
    types = {
        "weight": pa.float64(),
        "price": pa.decimal128(25, 4),
        "seen": pa.timestamp("us"),
        "paid": pa.timestamp("us", "Asia/Kolkata"),
    }
    columns = {"weight": [1.0, 2.0], "price": [1, 2], "seen": [0, 0], "paid": [None, None]}
    pq.write_table(table := pa.table(columns, pa.schema(types)), "in.parquet")
    drafted("in.parquet")
    assert pq.read_table("out").equals(table)


def test_a_row_is_not_taken_for_the_header():
    text, _ = drafted(write("in.csv", "Asha Rao,asha@example.com\nBo Li,\nCy Wu,\n"))
    assert "sha" not in text
    for title in ("", "Staff list\n"):
        with pytest.raises(dqmap.DqmapError, match="name"):
            draft_rules([write("twice.csv", f"{title}name,Name\nAsha,Rao\nBo,Li\n")], {})


def test_a_birth_date_is_given_no_century():
    text, rules = drafted(one_column("dob", ["25/03/55", "04/03/91"]))
    assert "type" not in rules["columns"]["dob"]
    assert "century" in text


@pytest.mark.parametrize("last", ["Summe;;7", ";Grand Total:;7", '"TOTAL";2', "Total rows: 2", "Total;;7\n;;\n"])
def test_a_line_of_totals_is_not_a_row(last, monkeypatch):
    monkeypatch.setattr("dqmap.jobs.draft.sample.TAIL_BYTES", 32)
    _, rules = drafted(write("in.csv", "shop;item;qty\n" + "a;b;3\n" * 30 + last))
    assert (len(rows()), rules["columns"]["item"]) == (30, {"required": True})


def test_the_totals_of_a_sheet():
    book = openpyxl.Workbook()
    for row in (["shop", "qty"], ["a", 3], ["b", 4], ["Total", 7]):
        book.active.append(row)
    book.save("in.xlsx")
    drafted("in.xlsx")
    assert [row["qty"] for row in rows()] == [3, 4]


@pytest.mark.parametrize("body", ["a,1\nTotal Wine,2\n", "Total,1\nTotal,2\n"])
def test_a_row_is_not_taken_for_totals(body):
    drafted(write("in.csv", f"shop,qty\n{body}"))
    assert len(rows()) == 2


def test_totals_in_only_some_files_are_pointed_out():
    text, rules = drafted(write("a.csv", "shop,qty\na,1\nTotal,1\n"), write("b.csv", "shop,qty\nb,2\n"))
    assert "totals" in text
    assert "input" not in rules
