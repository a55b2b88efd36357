"""Lookup keys, stages, and `unique` against published rows."""

import random
from datetime import date
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import ANY_REJECTS, rows, write

import dqmap
from dqmap.formats.files import find_files
from dqmap.formats.readers import open_source
from dqmap.formats.source import Cursor
from dqmap.rules.compiled import Rules
from dqmap.rules.key_index import KeyIndex

KINDS = [str, int, float, lambda n: Decimal(n - 5).scaleb(-2), lambda n: date.fromordinal(n + 1), bool]


@pytest.mark.parametrize("seed", range(12))
def test_the_key_index_finds_what_a_dict_finds(seed):
    chance = random.Random(seed)
    kinds = [KINDS[seed % len(KINDS)], *chance.choices(KINDS, k=seed % 3)]
    types = [pa.decimal128(9, 2) if isinstance(kind(1), Decimal) else pa.array([kind(1)]).type for kind in kinds]
    keys = list(dict.fromkeys(tuple(kind(chance.randrange(12)) for kind in kinds) for _ in range(40)))
    index = KeyIndex([pa.array(column, type) for column, type in zip(zip(*keys, strict=True), types, strict=True)])
    for size in (3, 300):
        wanted = [tuple(chance.choice([None, *map(kind, range(14))]) for kind in kinds) for _ in range(size)] + keys[:1]
        columns = [pa.array(c, type) for c, type in zip(zip(*wanted, strict=True), types, strict=True)]
        assert index.find(columns).tolist() == [keys.index(key) if key in keys else -1 for key in wanted]


STAGE = """
import enum, pathlib, dqmap, pyarrow.compute as pc

class Seen(enum.Enum):
    ROWS_SEEN = 1

class Odd(dqmap.BatchMapper):
    def setup(self, ctx):
        ctx.count("SETUPS")

    def map_batch(self, batch, ctx):
        ctx.count(Seen.ROWS_SEEN, len(batch))
        ctx.reject("ODD", batch["qty"].to_numpy() % 2 == 1, message=f"{batch['name']} is odd", column="qty")
        {more}

    def cleanup(self, ctx):
        ctx.count("CLEANUPS")
"""
DATA = "name,qty\nann,x\nann,1\nann,2\nbob,4\nann,6\n"


def staged(more="", name="{unique: true}", gates="[{metric: rejected, max: 100%}]"):
    write("in.csv", DATA)
    write("rules/odd.py", STAGE.replace("{more}", more))
    return write("rules/r.yaml", f"columns: {{name: {name}, qty: {{type: int}}}}\nstage: odd.py:Odd\ngates: {gates}")


def test_a_stage_runs_between_the_checks_and_unique():
    gates = "[{metric: [BAD_QTY, DUPLICATE], max: 2}, {metric: ODD, max: 25%, of: ROWS_SEEN}]"
    result = dqmap.clean("in.csv", staged(gates=gates), "out", split_size=20)
    assert result.status == "passed"
    assert rows() == [{"name": "ann", "qty": 2}, {"name": "bob", "qty": 4}]
    rejects = result.rejects.select(["line", "reason", "value"]).to_pylist()
    assert [tuple(row.values()) for row in rejects] == [(2, "BAD_QTY", "x"), (3, "ODD", "1"), (6, "DUPLICATE", "ann")]
    assert result.counters["SETUPS"] == result.counters["CLEANUPS"] == len(result.splits) == 2


def test_a_stage_may_change_values_and_sees_them_unmasked():
    more = "ctx.write(batch.set_column(0, 'name', pc.utf8_upper(batch['name'])).filter(ctx.surviving()))"
    result = dqmap.clean("in.csv", staged(more, name="{mask: {keep_last: 1}}"), "out")
    assert [row["name"] for row in rows()] == ["**N", "**B", "**N"]
    assert "ann" not in str(result.to_dict())


@pytest.mark.parametrize(
    ("more", "says"),
    [
        ("ctx.write(batch[:1])", "write every row"),
        ("ctx.write(batch.append_column('new', batch['qty']))", "new column"),
        ("ctx.write(batch.set_column(1, 'qty', pc.divide(batch['qty'], 4.0)))", "not exactly"),
    ],
)
def test_a_stage_cannot_lose_rows_or_digits(more, says):
    with pytest.raises(dqmap.UsageError, match=says):
        dqmap.clean("in.csv", staged(more), "out")
    assert not Path("out").exists()


def test_a_gate_on_a_misspelt_stage_counter_is_refused():
    with pytest.raises(dqmap.UsageError, match="did you mean 'ODD'"):
        dqmap.check("in.csv", staged(gates="[{metric: ODDS, max: 1}]"))


class Claims:
    def keep_first(self, keys, kept):
        self.keys = {rule: {name: values.to_pylist() for name, values in key.items()} for rule, key in keys.items()}
        return dict.fromkeys(keys, np.empty(0, int))


@pytest.mark.parametrize(
    "output", [{}, {"format": "csv"}, {"format": "csv", "header": False}, {"format": "jsonl"}, {"partition_by": "day"}]
)
def test_published_rows_give_the_keys_that_they_were_judged_by(output):
    write("in.csv", "code;day;price\nb;04/03/2026;1,234\n")
    columns = {
        "code": {"repair": [{"map": {"b": "N/A ", "N/A ": "c"}}], "unique": True},
        "day": {"type": "date", "format": "%d/%m/%Y"},
        "price": {"type": "decimal", "scale": 3},
    }
    spec = {"input": {"decimal_mark": ","}, "columns": columns, "unique": ["day", "price"], "output": output}
    dqmap.clean("in.csv", spec | {"gates": ANY_REJECTS}, "out")
    rules, claims = Rules.load(spec), Claims()
    source = open_source(find_files(["out"], None)[0], rules.key_request)
    [block] = source.read(source.splits(1 << 20)[0], Cursor())
    rules.key_mapper().map_batch(block.batch, claims)
    assert claims.keys == {
        "code.unique": {"code": ["N/A "]},
        "day+price.unique": {"day": [date(2026, 3, 4)], "price": [Decimal("1.234")]},
    }


@pytest.mark.parametrize("keys", [{"mask": "redact"}, {"drop": True}])
def test_published_rows_without_their_keys_are_refused(keys):
    rules = Rules.load({"columns": {"id": {"unique": True, **keys}, "qty": {}}})
    with pytest.raises(dqmap.UsageError, match=r"'id' is (masked|dropped)"):
        rules.key_mapper()


def test_typed_and_nested_columns_go_through_lookups_and_sql():
    extras = {"tags": [["a"], None], "place": [{"x": 1}, {"x": 2}], "weight": [1.5, 2.5]}
    pq.write_table(pa.table({"id": pa.array([1, 2], pa.int8()), "nothing": pa.nulls(2), **extras}), "in.parquet")
    pq.write_table(pa.table({"id": [2.0, 1.0], "price": [Decimal("0.50"), Decimal("1.25")]}), "prices.parquet")
    rules = {
        "columns": {"id": {"type": "int", "unique": True}, "nothing": {"type": "date"}},
        "lookups": {"prices": {"file": "prices.parquet", "key": "id", "add": {"price": {"type": "decimal"}}}},
        "compute": {"total": "id * price"},
    }
    dqmap.clean("in.parquet", rules, "out")
    written = pa.Table.from_pylist(rows()).to_pydict()
    assert written["total"] == [Decimal("1.25"), Decimal("1.00")]
    assert {name: written[name] for name in extras} == extras
