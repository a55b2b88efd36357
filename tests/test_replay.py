"""Rejects, cleaned again after their files are gone."""

import datetime as dt
import gzip
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from support import ANY_REJECTS, cli_json, rows, write

import dqmap
from pipelines import COLUMNS, arrive, loaded, night, orders, pipeline, quarantined, rules


def clean(*files, **options):
    result = dqmap.clean(files, "rules.yaml", "out", **options)
    for file in files:
        Path(file).unlink()
    return result


def with_limit(limit, more=(), **sections):
    return rules(*ANY_REJECTS, columns={"id": {"type": "int", "max": limit}, "note": {}, **dict(more)}, **sections)


def workbook(name):
    with xlsxwriter.Workbook(name) as book:
        sheet = book.add_worksheet()
        for place, row in enumerate([["note", "id"], ["é", 1], ["a\nb", 2], ["c", 3]]):
            sheet.write_row(place, 0, row)


TEXT = 'note,id\né,1\n"a\nb",2\nc,3\n'
OBJECTS = ['{"id": 1, "note": "é"}', '{"note": "a\\nb", "id": 2}', '{"id": 3}']
FILES = {
    "plain.csv": (TEXT, {}),
    "titled.csv": ("\ufeffReport\r\n\r\n" + TEXT.replace(",", ";") + "END\n", {"footer": "END"}),
    "spare.csv": ('note,id,\né,1,\n"a\nb",2,\nc,3,', {}),
    "headless.csv": ('1|é\n2|"a\nb"\n3|c\n', {"header": False}),
    "western.csv": (TEXT.encode("cp1252"), {"encoding": "cp1252"}),
    "wide.csv": (b"\xfe\xff" + TEXT.encode("utf-16-be"), {"encoding": "utf-16"}),
    "packed.csv.gz": (gzip.compress(TEXT.encode()), {}),
    "fixed.txt": ("id note\n1  é\n2  a b\n3  c\n", {"widths": {"id": 3, "note": 4}}),
    "lines.jsonl": ("\n".join(OBJECTS), {}),
    "array.json": ("[" + ",\n".join(OBJECTS).replace(", ", ",\n") + "]", {}),
    "table.parquet": (lambda name: pq.write_table(pa.table({"id": [1, 2, 3], "note": ["é", "a\nb", "c"]}), name), {}),
    "sheet.xlsx": (workbook, {}),
}


@pytest.mark.parametrize("name", FILES)
def test_replays_give_what_the_corrected_rules_would_have(name):
    content, options = FILES[name]
    content(name) if callable(content) else write(name, content)
    direct = dqmap.clean(name, with_limit(2, input=options), "direct", work_dir="other")
    with_limit(0, input=options)
    first = clean(name, split_size=8)

    for limit, count in ((0, 0), (1, 1), (2, 1), (2, 0)):
        with_limit(limit, input=options)
        assert dqmap.replay(first.run_id).records["clean"] == count

    assert sorted(rows(), key=str) == rows("direct")
    assert quarantined() == direct.rejects.to_pylist()


def test_typed_values_come_back_exactly():
    table = pa.table(
        {
            "id": [5, 6],
            "note": pa.array([b"\xff", b"ok"]),
            "price": [Decimal("12345678901234567.89"), Decimal("1.10")],
            "at": pa.array([dt.datetime(2026, 3, 4, 5, 6, 7, 8)] * 2, pa.timestamp("us", "Asia/Kolkata")),
            "day": [dt.date(2026, 3, 4)] * 2,
            "tags": [[0.1, None], [float("inf")]],
            "who": [{"a": True, "b": 1}, {"a": None, "b": 2**60}],
        }
    )
    pq.write_table(table, "t.parquet")
    day = {"day": {"type": "date", "format": "%d/%m/%Y"}}
    dqmap.clean("t.parquet", with_limit(9, day), "direct", work_dir="other")
    with_limit(0, day)
    clean("t.parquet")
    assert dqmap.replay("last", with_limit(9, day)).counters == {"GOOD": 1, "BAD_ENCODING": 1}
    assert rows() == rows("direct")


def test_broken_records_stay_broken_until_an_option_mends_them():
    lines = [b"id,note", b'1,"open', b'2,"fine"', b'3,shut"', b"4,fine", b"5,spare,", b"6,caf\xe9", b'7,"a', b'8,b",c']
    with_limit(2)
    first = clean(write("in.csv", b"\n".join(lines)))
    assert (loaded(), [row["line"] for row in quarantined()]) == ([2], [2, 4, 5, 6, 7, 8, 9])

    dqmap.replay(first.run_id, with_limit(9, input={"encoding": "cp1252"}))

    assert {row["id"]: row["note"] for row in rows()} == {2: "fine", 3: 'shut"', 4: "fine", 6: "café"}
    assert [(row["file"], row["line"]) for row in quarantined()] == [("in.csv", line) for line in (2, 6, 8, 9)]


def test_rows_with_a_spare_separator_are_no_sample_of_their_file():
    with_limit(9)
    clean(write("in.csv", "id,note\n1,a\n2,b,\n"))
    assert dqmap.replay("last").counters == {"WRONG_FIELDS": 1}


def test_unique_is_judged_against_the_output():
    rules(*ANY_REJECTS)
    first = clean(write("a.csv", orders([1, 2, 3], bad=[2, 3])), write("day=1/b.csv", orders([4, 1])))
    clean(write("day=2/c.csv", orders([2])), mode="append")
    rules(columns=COLUMNS | {"amount": {"type": "int", "repair": [{"extract": r"(\d+)"}]}})

    summary = cli_json("replay", first.run_id)

    assert (summary["counters"], loaded()) == ({"DUPLICATE": 2, "GOOD": 1}, [1, 2, 3, 4])
    assert [(row["file"], row["line"]) for row in quarantined()] == [("a.csv", 3), ("day=1/b.csv", 3)]


def test_what_cannot_be_replayed():
    rules()
    failed = clean(write("a.csv", orders([1, 2], bad=[2])))
    rules(*ANY_REJECTS)
    replaced = clean(write("a.csv", orders([1, 2], bad=[2])))
    clean(write("a.csv", orders([1, 2])), mode="overwrite")
    for run, says in ((failed.run_id, "published nothing"), (replaced.run_id, "no longer holds"), ("x", "no run")):
        with pytest.raises(dqmap.UsageError, match=says):
            dqmap.replay(run)


def test_a_failed_replay_leaves_the_rejects_where_they_were():
    with_limit(0)
    first = clean(write("in.csv", "id,note\n1,a\n2,\n"))
    failed = dqmap.replay(first.run_id, with_limit(9, {"note": {"required": True, "on_fail": "abort"}}))
    assert (failed.status, loaded()) == ("failed", [])
    for run in (failed, first):
        dqmap.replay(run.run_id, with_limit(9))
    assert loaded() == [1, 2]


def test_a_replay_has_the_parameters_that_the_rules_read_and_no_others():
    rules(*ANY_REJECTS, checks={"TOO_HIGH": "id <= $most"})
    clean(write("in.csv", orders([1, 2, 3])), params={"most": "1", "key": "hunter2"})
    assert [dqmap.replay("last", **given).records["clean"] for given in ({}, {"params": {"most": "2"}})] == [0, 1]
    assert not any("hunter2" in file.read_text() for file in Path(".dqmap").rglob("*.json"))


def test_last_passes_over_quiet_nights_and_alerts():
    rules(*ANY_REJECTS)
    pipeline({"tell": {"when": "always", "run": ["true"]}})
    arrive("a.csv", [1, 2], bad=[2])
    first = night().result.run_id
    night()
    assert cli_json("runs", "last")["run_id"] == first
    arrive("b.csv", [3])
    night()
    rules(columns=COLUMNS | {"amount": {"type": "int", "repair": ["money"]}})
    assert (dqmap.replay("last").records["clean"], loaded()) == (1, [1, 2, 3])
    assert dqmap.replay("last").records["read"] == 0
