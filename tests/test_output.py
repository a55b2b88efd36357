"""Parts as other programs read them, partitions, and appends."""

import csv
import random
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from support import cli, parts, rows, write

import dqmap

FORMATS = ["parquet", "csv", "jsonl"]
ID_KEY = {"id": {"type": "int"}, "key": {}}
AWKWARD_KEYS = [
    "../../up",
    "/root",
    "..",
    ".",
    "a/b",
    "a\\b",
    "a=b",
    "50%",
    "%2F",
    "a b",
    "a+b",
    "line\nbreak",
    "é",
    "*",
]
AWKWARD_KEYS += ["NULL", "null", "_x", "007", "C:", "'\"", "?#", None]


def table_file(columns):
    pq.write_table(pa.table(columns), "in.parquet")
    return "in.parquet"


def everything(folder="out"):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("width", [1, 2, 3])
def test_csv_reads_back_the_same_everywhere(width):
    pieces, chance = (
        ["a", "é", ",", '"', "\r", "\n", "\r\n", " ", "\t", ";", "|", "\\", "#", "\ufeff", "7"],
        random.Random(1),
    )
    names = ["x", 'y, "z"', "w"][:width]
    values = [tuple("".join(chance.choices(pieces, k=chance.randrange(4))) or None for _ in names) for _ in range(3000)]
    rules = {"columns": {name: {} for name in names}}
    dqmap.clean(table_file(dict(zip(names, zip(*values, strict=True), strict=True))), rules, "out", format="csv")
    [part] = parts()

    with part.open(newline="", encoding="utf-8") as lines:
        assert [tuple(value or None for value in row) for row in csv.reader(lines)] == [tuple(names), *values]
    assert (
        duckdb.read_csv(str(part), header=True, all_varchar=True, sep=",", quotechar='"', escapechar='"').fetchall()
        == values
    )
    dqmap.clean("out", rules, "again", split_size=4000)
    assert [tuple(row.values()) for row in rows("again")] == values


@pytest.mark.parametrize("partition_by", [[], ["day", "ok"], ["at", "price", "ratio"]])
@pytest.mark.parametrize("format", FORMATS)
def test_one_jobs_output_is_anothers_input(format, partition_by):
    types = {"id": "int", "day": "date", "at": "timestamp", "ratio": "float", "ok": "bool", "note": "string"}
    columns = {name: {"type": type} for name, type in types.items()} | {"price": {"type": "decimal", "scale": 3}}
    lines = [
        "1,2026-03-04,2026-03-04 10:00:00.25,1e-7,true,a,1.234",
        "2,,,,,,",
        "3,0001-01-01,2026-03-04,1.125,false, b,-5",
    ]
    write("in.csv", "\n".join([",".join(columns), *lines]))
    dqmap.clean("in.csv", {"columns": columns}, "direct")
    dqmap.clean(
        "in.csv", {"columns": columns, "output": {"partition_by": partition_by}}, "first", format=format, split_size=40
    )
    result = dqmap.clean("first", {"columns": columns}, "out")
    assert (result.errors, result.rejects["message"].to_pylist(), result.status) == ([], [], "passed")
    assert sorted(rows(), key=lambda row: row["id"]) == rows("direct") != []


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_no_value_leaves_out_and_each_reads_back(format):
    expected = list(enumerate(AWKWARD_KEYS))
    source = table_file({"id": range(len(AWKWARD_KEYS)), "key": AWKWARD_KEYS})
    dqmap.clean(source, {"columns": ID_KEY, "output": {"partition_by": "key"}}, "deep/out", format=format)

    assert [path.name for path in Path("deep").iterdir()] == ["out"]
    assert sorted(len(path.parts) for path in everything("deep")) == [3] + [4] * len(AWKWARD_KEYS)
    query = f"select id, key from read_{format}('deep/out/*/*', hive_partitioning = true) order by id"
    assert duckdb.sql(query).fetchall() == expected
    arrow = ds.dataset("deep/out", format=format, partitioning="hive").to_table()
    assert sorted(tuple(row.values()) for row in arrow.to_pylist()) == expected
    if format == "parquet":
        assert pl.read_parquet("deep/out").sort("id").rows() == expected
    dqmap.clean("deep/out", {"columns": ID_KEY}, "out")
    assert sorted(tuple(row.values()) for row in rows()) == expected


def test_partitions_keep_input_order_through_the_scratch_file(monkeypatch):
    monkeypatch.setattr("dqmap.formats.partitions.BUFFER_BYTES", 5000)
    monkeypatch.setattr("dqmap.formats.parquet.BATCH_ROWS", 70)
    source = table_file({"id": range(1000), "key": ["abc"[n % 3] for n in range(1000)]})
    result = dqmap.clean(source, {"columns": ID_KEY, "output": {"partition_by": "key"}}, "out")
    assert [row["id"] for row in rows("out/key=b")] == list(range(1, 1000, 3))
    assert sorted(tuple(row.values()) for row in result.clean.to_pylist()) == [(n, "abc"[n % 3]) for n in range(1000)]


def test_a_value_too_long_for_a_folder():
    rules = {"columns": ID_KEY, "output": {"partition_by": "key"}}
    assert dqmap.clean(write("in.csv", "id,key\n1," + "x" * 251), rules, "out").passed
    with pytest.raises(dqmap.DqmapError, match="max_length"):
        dqmap.clean(write("in.csv", "id,key\n1," + "x" * 252), rules, "other")
    assert not Path("other").exists()


@pytest.mark.parametrize("keys", [["kye"], ["key", "key"], ["key", "id"]])
def test_partition_by_is_checked_with_the_rules(keys):
    with pytest.raises(dqmap.DqmapError, match="partition_by") as caught:
        dqmap.clean(write("in.csv", "id,key\n1,a\n"), {"columns": ID_KEY, "output": {"partition_by": keys}}, "out")
    assert caught.value.exit_status == 2


@pytest.mark.parametrize("partition_by", [[], ["key"]])
@pytest.mark.parametrize("format", FORMATS)
def test_an_append_keeps_the_columns_of_out(format, partition_by):
    rules = {"columns": ID_KEY, "output": {"format": format, "partition_by": partition_by}}
    dqmap.clean(write("1.csv", "id,key,Note\n1,a,x\n"), rules, "out", mode="append")
    before = everything()
    assert dqmap.clean(write("2.csv", "note,key,id\ny,b,2\n"), rules, "out", mode="append").passed
    assert dqmap.clean(write("3.jsonl", '{"id": 3, "key": "a"}'), rules, "out", mode="append").passed
    assert before.items() < everything().items()
    reader = {"jsonl": "json"}.get(format, format)
    found = duckdb.sql(f"select id, key, Note from read_{reader}('out/**/part-*') order by id").fetchall()
    assert found == [(1, "a", "x"), (2, "b", "y"), (3, "a", None)]

    before = everything()
    for source in (write("4.csv", "id,key,more\n4,a,z\n"), write("5.jsonl", '{"id": 4, "key": "a", "more": 1}')):
        [error] = dqmap.clean(source, rules, "out", mode="append").errors
        assert "more" in error.message
        assert "extra_columns" in error.message
    assert everything() == before


@pytest.mark.parametrize(
    ("first", "change", "difference"),
    [
        *(
            ({"format": format}, {"columns": ID_KEY | {"new": {"optional": True}}}, "no column 'new'")
            for format in FORMATS
        ),
        ({}, {"columns": ID_KEY | {"id": {"type": "float"}}}, "'id' is int64, and would now be double"),
        ({"format": "jsonl"}, {"columns": ID_KEY | {"id": {}}}, "'id' is"),
        ({}, {"output": {"format": "csv"}}, "format parquet"),
        ({}, {"output": {"partition_by": "key"}}, "partition_by"),
        ({"partition_by": "key"}, {"output": {}}, "partition_by"),
        ({"format": "csv"}, {"output": {"format": "csv", "header": False}}, "header"),
        ({"format": "csv", "header": False}, {"output": {"format": "csv"}}, "header"),
        ({"format": "csv", "header": False}, {"columns": ID_KEY | {"new": {"optional": True}}}, "2 columns"),
    ],
)
def test_an_append_that_would_change_the_schema_is_refused(first, change, difference):
    rules = {"columns": ID_KEY, "output": first}
    dqmap.clean(write("in.csv", "id,key\n1,a\n"), rules, "out")
    before = everything()
    with pytest.raises(dqmap.DqmapError, match=difference) as caught:
        dqmap.clean("in.csv", rules | change, "out", mode="append")
    assert (caught.value.exit_status, everything()) == (2, before)


def test_append_from_the_command_line():
    write("in.csv", "id\n1\n")
    for type, status in [("int", 0), ("int", 0), ("string", 2)]:
        rules = write("r.yaml", f"columns: {{id: {{type: {type}}}}}")
        done = cli("clean", "in.csv", "-r", rules, "-o", "out", "--mode", "append", status=status)
    assert "int64" in done.output
    assert rows() == [{"id": 1}] * 2


def test_an_empty_part_with_no_header_is_read_as_no_rows():
    dqmap.clean(
        write("in.csv", "id,key\n1,a\n"),
        {"columns": ID_KEY, "output": {"header": False}},
        "first",
        format="csv",
        split_size=7,
    )
    assert parts("first")[0].stat().st_size == 0
    assert dqmap.clean("first", {"input": {"header": False}, "columns": ID_KEY}, "out").passed
    assert rows() == [{"id": 1, "key": "a"}]


@pytest.mark.parametrize("header", [True, False])
def test_a_csv_part_has_only_commas_and_only_one_header(header):
    for columns in ({"id": ["id", "ID", "key"], "key": ["key", "Key", "id"]}, {"id": ["a;b"], "key": ["c"]}):
        rules = {"input": {"header": header}, "columns": {"id": {}, "key": {}}, "output": {"header": header}}
        dqmap.clean(table_file(columns), rules, "first", format="csv", mode="overwrite")
        dqmap.clean("first", rules, "out", mode="overwrite")
        assert rows() == pa.table(columns).to_pylist()


def test_the_partition_limit(monkeypatch):
    monkeypatch.setattr("dqmap.formats.partitions.MAX_PARTITIONS", 2)
    rules = {"columns": ID_KEY, "output": {"partition_by": "key"}}
    assert dqmap.clean(write("in.csv", "id,key\n1,a\n2,b\n3,a\n"), rules, "out").passed
    with pytest.raises(dqmap.DqmapError, match="over 2 folders"):
        dqmap.clean(write("in.csv", "id,key\n1,a\n2,b\n3,c\n"), rules, "other")
    assert not Path("other").exists()
