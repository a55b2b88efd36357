"""The Python API on in-memory tables, and `result.clean`."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import ANY_REJECTS, ORDERS_RULES, rows, write

import dqmap

ORDERS = {"Order ID": [1, 2, 3, 4], "item": [" Chai", "vada", None, "dosa"], "amount": [10, -5, 7, None]}
CLEAN = [{"order_id": 1, "item": "chai", "amount": 10}]
CSV = "order_id,item,amount\n1, Chai,10\n2,vada,-5\n"
LENIENT = {
    "columns": {"order_id": {"type": "int"}, "item": {"repair": ["trim", "lower"]}, "amount": {"type": "int", "gt": 0}},
    "gates": ANY_REJECTS,
}
FRAMES = {
    "pyarrow": pa.table,
    "batch": pa.record_batch,
    "stream": lambda data: pa.table(data).to_reader(1),
    "pandas": pd.DataFrame,  # in which `amount` is floats with a NaN
    "pandas objects": lambda data: pd.DataFrame(data, dtype=object),
    "pandas nullable": lambda data: pd.DataFrame(data).convert_dtypes(),
    "pandas categories": lambda data: pd.DataFrame(data, dtype="category"),
    "pandas index": lambda data: pd.DataFrame(data).set_index("Order ID"),
    "pandas copied index": lambda data: pd.DataFrame(data).set_index("Order ID", drop=False),
    "pandas row numbers": lambda data: pd.DataFrame(data, index=[9, 3, 3, 0]),
    "polars": pl.DataFrame,
    "polars categories": lambda data: pl.DataFrame(data, schema_overrides={"item": pl.Categorical}),
}


def judged(values, **column):
    """The clean values of an object column, and the lines of its rejects."""
    result = dqmap.check(pd.DataFrame({"v": pd.Series(values, dtype=object)}), {"columns": {"v": column}})
    return result.clean["v"].to_pylist(), result.rejects["line"].to_pylist()


@pytest.mark.parametrize("split_size", [None, 1])
@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_every_kind_of_table_gives_one_result(frame, split_size):
    result = dqmap.check(frame(ORDERS), ORDERS_RULES, split_size=split_size)
    assert result.records == {"read": 4, "clean": 1, "rejected": 3, "skipped": 0, "repaired": 1}
    assert result.failures == {"amount.gt": 1, "amount.required": 1, "item.required": 1}
    assert result.clean.to_pylist() == CLEAN
    assert result.clean.schema.types == [pa.int64(), pa.string(), pa.int64()]
    rejects = result.rejects.to_pylist()
    assert [(reject["file"], reject["line"]) for reject in rejects] == [("table", 2), ("table", 3), ("table", 4)]
    assert json.loads(rejects[0]["raw"])["item"] == "vada"
    assert not result.passed and not list(Path().iterdir())


@pytest.mark.parametrize(
    ("values", "column", "clean", "rejected"),
    [
        ([1, "2", 3.0, 2.6, "x", None, np.nan, pd.NA, np.int8(4)], "int", [1, 2, 3, None, None, None, 4], [4, 5]),
        ([2**60 + 1, 0.5, 2**70], "int", [2**60 + 1], [2, 3]),
        ([1.5, True, Decimal("2.25")], "float", [1.5, 2.25], [2]),
        (
            [date(2026, 3, 4), datetime(2026, 3, 5, 9, 30), "2026-03-06"],
            "date",
            [date(2026, 3, d) for d in (4, 6)],
            [2],
        ),
        (["007", 7, 12.0, b"b", [1, "a"], pd.NaT], "string", ["007", "7", "12", "b", '[1, "a"]', None], []),
        ([{(1, 2): 3}, {"a": np.int8(1)}], "string", ["{(1, 2): 3}", '{"a": 1}'], []),
        (["a", "\ud800"], "string", ["a"], [2]),
        ([pd.Timestamp("2026-03-04 05:06:07.123456789")], "string", ["2026-03-04 05:06:07.123456789"], []),
        ([None, np.nan], "int", [None, None], []),
    ],
)
def test_each_value_of_an_object_column_is_read_by_its_own_kind(values, column, clean, rejected):
    assert judged(values, type=column) == (clean, rejected)


def test_naive_and_aware_times_in_one_column_keep_their_meanings():
    values = [datetime(2026, 3, 4, 12), datetime(2026, 3, 4, 12, tzinfo=UTC)]
    clean, _ = judged(values, type="timestamp", timezone="Asia/Kolkata")
    assert [f"{moment:%H:%M}" for moment in clean] == ["12:00", "17:30"]


def test_undeclared_pandas_columns_pass_through_readably():
    frame = pd.DataFrame({0: [1, "a"], "month": pd.period_range("2026-03", periods=2, freq="M"), "z": [1j, 2j]})
    frame.index = ["p", "q"]
    assert dqmap.check(frame).clean.to_pydict() == {
        "0": ["1", "a"],
        "month": ["2026-03", "2026-04"],
        "z": ["1j", "2j"],
        "index": ["p", "q"],
    }


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        (pa.array([b"\xff" * 16], pa.uuid()), "ffffffff-ffff-ffff-ffff-ffffffffffff"),
        (pa.array([(1, 2, 500_000_000)], pa.month_day_nano_interval()), "P1M2DT0.5S"),
        (pa.array([{"a": [1]}]), '{"a":[1]}'),
        (pa.array([b"\xff"]), "ff"),
    ],
)
def test_a_reject_shows_its_other_cells_whatever_their_type(values, shown):
    [example] = dqmap.check(pa.table({"n": ["x"], "v": values}), {"columns": {"n": {"type": "int"}}}).examples
    assert example.cells == (("n", "x"), ("v", shown))


def test_clean_rows_are_those_that_were_checked():
    frame = pd.DataFrame({"n": [1, 2]})
    result = dqmap.check(frame)
    frame.loc[0, "n"] = 9
    assert result.clean["n"].to_pylist() == [1, 2]


def test_a_large_table_is_split_and_unique_spans_the_splits():
    table = pa.table({"n": np.append(np.arange(2_500_000), 7)})
    result = dqmap.check(table, {"columns": {"n": {"type": "int", "unique": True}}})
    assert len(result.splits) > 1
    assert result.rejects["line"].to_pylist() == [2_500_001]


def test_a_table_reaches_a_stage_in_worker_processes():
    write(
        "same.py",
        "import dqmap\n"
        "class Same(dqmap.BatchMapper):\n"
        "    def map_batch(self, batch, ctx):\n"
        "        ctx.write(batch)\n",
    )
    rules = {"columns": {"n": {"type": "int"}}, "stage": "same.py:Same"}
    dqmap.clean(pa.table({"n": ["1", "2"]}), rules, "out", workers=1, split_size=1)
    assert rows() == [{"n": 1}, {"n": 2}]


def test_a_table_that_lacks_a_column_or_rows_fails_with_its_cause():
    assert "lacks the column amount" in dqmap.check(pa.table(ORDERS).drop("amount"), ORDERS_RULES).errors[0].message
    empty = dqmap.check(pd.DataFrame(ORDERS)[:0], ORDERS_RULES)
    assert (empty.passed, empty.clean.shape) == (False, (0, 3))
    assert not dqmap.check(pd.DataFrame()).passed


@pytest.mark.parametrize(
    ("given", "says"),
    [
        (pl.LazyFrame(ORDERS), "collect"),
        (pl.DataFrame({"o": [object()]}), "holds Python objects"),
        (pd.Series([1]), "cannot be read as an Arrow table"),
        (ORDERS, "of type dict"),
    ],
)
def test_what_is_not_a_table_is_refused(given, says):
    with pytest.raises(dqmap.UsageError, match=says):
        dqmap.check(given)


@pytest.mark.parametrize("output", [{}, {"format": "csv"}, {"partition_by": "item"}])
def test_clean_rows_after_publishing(output):
    assert dqmap.clean(write("a.csv", CSV), LENIENT | {"output": output}, "out").clean.to_pylist() == CLEAN


def test_clean_rows_of_a_checked_file_need_it_unchanged():
    first, second = (dqmap.check(file, ORDERS_RULES) for file in [write("a.csv", CSV)] * 2)
    assert first.clean.to_pylist() == CLEAN
    write("a.csv", CSV + "3,idli,1\n")
    assert first.clean.to_pylist() == CLEAN
    with pytest.raises(dqmap.UsageError, match="has changed"):
        _ = second.clean


def test_a_notebook_shows_the_verdict_and_the_reasons():
    shown = dqmap.check(pl.DataFrame(ORDERS), ORDERS_RULES)._repr_html_()
    assert all(part in shown for part in ("failed: 3 of 4 rows", "BAD_AMOUNT", "table:2", "must be greater than 0"))
