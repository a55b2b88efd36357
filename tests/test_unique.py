"""`unique` against a plain loop, with sizes shrunk so that a few rows go through every stage of the shuffle."""

import random

import pytest
from support import ANY_REJECTS, rows, write

import dqmap
from dqmap.runtime import duplicates, shuffle


def first_good_rows(table, keys):
    """Each row's fate: None if it stays, else the line of the row that it repeats."""
    holders, fates = {}, []
    for line, row in enumerate(table, 2):
        owned = [(key, row[key]) for key in keys if row[key]]
        fates.append("bad" if row["qty"] == "x" else next((holders[key] for key in owned if key in holders), None))
        if fates[-1] is None:
            holders |= dict.fromkeys(owned, line)
    return fates


@pytest.mark.parametrize("seed", range(12))
def test_the_first_good_row_stays(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(shuffle, "PARTITION_BYTES", rng.choice([1500, 1 << 20]))
    monkeypatch.setattr(shuffle, "MAX_PARTITIONS", 3)
    monkeypatch.setattr(duplicates, "_BATCH_ROWS", 16)
    spread, keys = rng.choice([1, 40, 400]), rng.choice([["id"], ["code"], ["id", "code"]])
    table = [
        {
            "id": rng.choice(["", *[str(rng.randrange(spread))] * 9]),
            "code": "c" * (n := rng.randrange(spread)) + str(n),
            "qty": rng.choice("1234x"),
        }
        for _ in range(400)
    ]
    write("in.csv", "id,code,qty\n" + "".join(",".join(row.values()) + "\n" for row in table))
    columns = {"id": {"type": "int"}, "code": {}, "qty": {"type": "int"}}
    columns = {name: spec | {"unique": name in keys} for name, spec in columns.items()}
    result = dqmap.clean(
        "in.csv", {"columns": columns, "gates": ANY_REJECTS}, "out", split_size=rng.choice([None, 9000])
    )

    fates = first_good_rows(table, keys)
    assert [row["code"] for row in rows()] == [row["code"] for row, fate in zip(table, fates, strict=True) if not fate]
    found = [
        (r["line"], int(r["message"].split(":")[-1])) for r in result.rejects.to_pylist() if r["reason"] == "DUPLICATE"
    ]
    assert found == [(line, fate) for line, fate in enumerate(fates, 2) if isinstance(fate, int)]


def test_equal_hashes_do_not_make_a_duplicate(monkeypatch):
    monkeypatch.setattr(shuffle, "_mixed", lambda hashes, words: hashes * 0)
    result = dqmap.check(write("in.csv", "id\na\nb\nc\nb\n"), {"columns": {"id": {"unique": True}}})

    assert [(reject["line"], reject["rules"]) for reject in result.rejects.to_pylist()] == [(5, ["id.unique"])]


def test_a_skipped_file_holds_no_key():
    rules = {"input": {"bad_files": "skip"}, "columns": {"id": {"unique": True}, "qty": {}}}
    files = [write("a.csv", "id,qty\n1,4\nqty,id\n"), write("b.csv", "id,qty\n1,5\n")]
    dqmap.clean(files, rules | {"gates": [{"metric": "bad_files", "max": 1}]}, "out", split_size=4)

    assert rows() == [{"id": "1", "qty": "5"}]
