import datetime as dt
import gzip
import json
from decimal import Decimal
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import ANY_REJECTS, rows, write

import dqmap

BAD = object()
NOON = dt.datetime(2026, 3, 4, 12)


def clean(columns, inputs="in.parquet", output="out", **options):
    return dqmap.clean(inputs, {"columns": columns, "gates": ANY_REJECTS}, output, **options)


def save(columns, name="in.parquet", **options):
    pq.write_table(pa.table(columns), name, **options)
    return name


@pytest.mark.parametrize("group_rows", [1, 7, 100])
def test_row_groups_split_with_the_same_rows_and_row_numbers(group_rows):
    save({"id": range(40), "qty": [n % 13 for n in range(40)]}, row_group_size=group_rows)
    for size in (1, 500, None):
        result = clean({"id": {"type": "int"}, "qty": {"type": "int", "gt": 0}}, split_size=size, mode="overwrite")
        assert [row["id"] for row in rows()] == [n for n in range(40) if n % 13]
        rejects = [(reject["line"], json.loads(reject["raw"])) for reject in result.rejects.to_pylist()]
        assert rejects == [(n + 1, {"id": n, "qty": 0}) for n in (0, 13, 26, 39)]
        assert size != 1 or len(result.splits) == -(-40 // group_rows)


@pytest.mark.parametrize(
    ("stored", "rule", "expected"),
    [
        (pa.array([2.0, 2.6, float("nan"), 1e19]), {"type": "int"}, [2, BAD, BAD, BAD]),
        (pa.array([2**63 - 1, 2**63], pa.uint64()), {"type": "int"}, [2**63 - 1, BAD]),
        (pa.array([Decimal("3.00"), Decimal("3.01")]), {"type": "int"}, [3, BAD]),
        (pa.array([5, 2**53 + 1]), {"type": "float"}, [5.0, BAD]),
        (pa.array([1.5, float("inf")], pa.float32()), {"type": "float"}, [1.5, BAD]),
        (pa.array([19.99, 0.125]), {"type": "decimal", "scale": 2}, [Decimal("19.99"), BAD]),
        (pa.array([Decimal("1.230"), Decimal("1.234")]), {"type": "decimal", "scale": 2}, [Decimal("1.23"), BAD]),
        (pa.array([1, 0, 2], pa.int8()), {"type": "bool"}, [True, False, BAD]),
        (pa.array([NOON.replace(hour=0), NOON]), {"type": "date"}, [NOON.date(), BAD]),
        (pa.array([0, 1], pa.timestamp("ns")), {"type": "timestamp"}, [dt.datetime(1970, 1, 1), BAD]),
        (pa.array([NOON.date()]), {"type": "date", "format": "%d/%m/%Y"}, [NOON.date()]),
        (pa.array([NOON.date(), None]), {"type": "int"}, [BAD, None]),
        (pa.array([[1], None]), {"type": "int"}, [BAD, None]),
        (pa.array([" 7", "x", ""], pa.large_string()), {"type": "int"}, [7, BAD, None]),
        (pa.array(["a", None, "a"]).dictionary_encode(), {}, ["a", None, "a"]),
        (pa.array([b"caf\xc3\xa9", b"caf\xe9"]), {}, ["café", BAD]),
        (pa.array([2**60 + 1]), {}, [str(2**60 + 1)]),
        (pa.nulls(2), {"type": "date"}, [None, None]),
    ],
)
def test_a_typed_value_is_converted_exactly_or_rejected(stored, rule, expected):
    save({"v": stored})
    result = clean({"v": rule})
    assert [row["v"] for row in rows()] == [value for value in expected if value is not BAD]
    assert result.rejects["line"].to_pylist() == [line for line, value in enumerate(expected, 1) if value is BAD]


def test_int96_keeps_far_years_and_never_rounds():
    moments = [dt.datetime(9999, 12, 31), None, dt.datetime(1500, 1, 1, 0, 0, 0, 1)]
    legacy = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    save({"at": moments}, **legacy)
    clean({"at": {"type": "timestamp"}})
    assert [row["at"] for row in rows()] == moments

    save({"at": pa.array([1000, 1001], pa.timestamp("ns"))}, **legacy)
    [error] = clean({"at": {"type": "timestamp"}}, output="finer").errors
    assert "finer than a microsecond" in error.message


EXTRAS = {
    "tags": [["a", "b"], None],
    "box": [{"w": 1, "h": [1.5]}, None],
    "pairs": pa.array([[("k", 1)], []], pa.map_(pa.string(), pa.int64())),
    "blob": [b"\xff", None],
    "at": [NOON, None],
    "cost": [Decimal("1.50"), None],
}


def test_undeclared_columns_keep_their_types():
    save(EXTRAS | {"ID": [1, 2]}, "a.parquet")
    save({"id": [3]}, "b.parquet")
    clean({"id": {"type": "int"}}, "*.parquet")
    assert rows() == [*pa.table({"id": [1, 2]} | EXTRAS).to_pylist(), {"id": 3} | dict.fromkeys(EXTRAS)]


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_nested_columns_reach_text_output_and_rejects(format):
    save({"id": [1, 2]} | EXTRAS)
    assert clean({"id": {"type": "int"}}, format=format).records["clean"] == 2
    [reject] = clean({"id": {"type": "int", "gt": 1}}, output="second").rejects.to_pylist()
    assert json.loads(reject["raw"])["box"] == {"w": 1, "h": [1.5]}
    assert "1.5" in next(Path("out").glob("part-*")).read_text()


def test_an_undeclared_column_of_two_types_loses_nothing():
    save({"id": [1], "x": [2**60 + 1]}, "a.parquet")
    save({"id": [2], "x": [0.5]}, "b.parquet")
    clean({"id": {"type": "int"}}, ["a.parquet", "b.parquet", write("c.csv", "id,X\n3,n/a\n")])
    assert [row["x"] for row in rows()] == [str(2**60 + 1), "0.5", "n/a"]


def test_other_writers_and_other_names():
    duckdb.sql("copy (select 1 as id, 'a' as item) to '1.parquet'")
    pl.DataFrame({"item": ["b"], "id": [2]}).write_parquet("2.parquet")
    write("3.parquet.gz", gzip.compress(Path(save({"id": [3], "item": ["c"]}, "3")).read_bytes()))
    pq.write_table(pa.table({"id": [3], "item": ["c"]}).slice(0, 0), "4.parquet")
    assert clean({"id": {"type": "int"}, "item": {}}, "[1-4]*").status == "passed"
    assert [tuple(row.values()) for row in rows()] == [(1, "a"), (2, "b"), (3, "c"), (3, "c")]


def test_bad_files_are_named_together():
    whole = Path(save({"id": range(1000)}, "good.parquet", write_page_checksum=True)).read_bytes()
    write("cut.parquet", whole[:-20])
    write("empty.parquet", b"")
    write("flipped.parquet", whole[:500] + bytes([whole[500] ^ 1]) + whole[501:])
    write("text.parquet", "id\n1\n")
    save({"other": [1]}, "lacking.parquet")
    save({"id": [1], "ID": [2]}, "twice.parquet")
    result = clean({"id": {"type": "int"}}, "*.parquet")
    causes = ["cut off", "zero bytes", "damaged", "lacks the column id", "not Parquet", "more than once"]
    assert [cause in error.message for cause, error in zip(causes, result.errors, strict=True)] == [True] * 6
    assert not Path("out").exists()
