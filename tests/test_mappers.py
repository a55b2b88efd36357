import sys
import zipfile
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from support import ROOT, cli, cli_json, parts, rows, write

import dqmap

MAPPERS = f"{ROOT}/tests/mappers.py"
ORDERS = "id,qty\n1,0\n2,1\n3,x\n4,2\n"
ALLOWED = "gates: [{metric: NOT_A_NUMBER, max: 1}]"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"input_format": "text"}, [(3, "a\tb\tc", 0), (10, "", 0), (11, "d", 0)]),
        ({"input_format": "kv"}, [("a", "b\tc", 0), ("", "", 0), ("d", "", 0)]),
        ({"input_format": "nline", "lines_per_split": 2}, [(3, "a\tb\tc", 0), (10, "", 0), (11, "d", 11)]),
    ],
)
def test_line_inputs(options, expected):
    dqmap.map(f"{MAPPERS}:Echo", write("in.txt", "\ufeffa\tb\tc\r\n\nd"), "out", **options)

    assert [tuple(row.values()) for row in rows()] == expected


def test_json_values_keep_their_types():
    dqmap.map(f"{MAPPERS}:Echo", write("in.jsonl", '{"id": 1, "tags": ["a"]}\n'), "out")

    assert rows() == [{"key": 0, "value": {"id": 1, "tags": ["a"]}, "start": 0}]


def test_any_number_of_writes_rejects_and_named_outputs():
    options = ["-r", write("gates.yaml", ALLOWED), "-D", "tag=a=b", "--split-size", 11, "--rejects", "rejects.parquet"]
    summary = cli_json("map", f"{MAPPERS}:Sorter", write("in.csv", ORDERS), "-o", "out", *options)

    assert rows() == [{"id": 2, "copy": None}, {"id": 4, "copy": None}, {"id": 4, "copy": 1}]
    assert len({pq.read_schema(part) for part in parts()}) == 1
    assert rows("out.outputs/splits") == [{"start": 0, "tag": "a=b"}, {"start": 11, "tag": "a=b"}]
    assert summary["records"] == {"read": 5, "clean": 3, "rejected": 1, "skipped": 1, "repaired": 0}
    [reject] = pq.read_table("rejects.parquet").to_pylist()
    assert (reject["line"], reject["reason"], reject["raw"], reject["column"]) == (4, "NOT_A_NUMBER", "3,x", "qty")

    dqmap.map(f"{MAPPERS}:Echo", "in.csv", "out", mode="overwrite")
    assert not Path("out.outputs/splits").exists()


def test_rejects_need_a_gate_and_gates_need_a_real_counter():
    assert not dqmap.map(f"{MAPPERS}:Doubler", write("in.csv", ORDERS), "out").passed
    with pytest.raises(dqmap.UsageError, match="did you mean 'NOT_A_NUMBER'"):
        dqmap.map(f"{MAPPERS}:Doubler", "in.csv", "out", rules=write("gates.yaml", ALLOWED.replace("_A_", "_")))


def test_a_batch_mapper_with_a_schema_and_a_statistic():
    rules = write("gates.yaml", "gates: [{metric: rejected, max: 1}, {metric: sum(qty), min: 6, max: 6}]")
    assert dqmap.map(f"{MAPPERS}:Doubler", write("in.csv", ORDERS), "out", rules=rules).passed
    assert (rows(), pq.read_schema(parts()[0]).types) == ([{"qty": 0}, {"qty": 2}, {"qty": 4}], ["int32"])


def test_a_class_made_on_the_spot_with_its_own_run():
    class FirstOnly(dqmap.Mapper):
        def run(self, ctx):
            ctx.write(next(ctx.records())[1])

    result = dqmap.map(FirstOnly, write("in.csv", ORDERS), "out")

    assert (rows(), result.records["read"]) == ([{"id": "1", "qty": "0"}], 5)


def test_cache_files_and_archives():
    with zipfile.ZipFile("side.zip", "w") as archive:
        archive.writestr("in.txt", "packed")
    cache = [write("a/note.txt", "plain, ") + "#note", "side.zip"]
    dqmap.map(f"{MAPPERS}:FromCache", write("in.csv", "id\n1\n"), "out", cache=cache)

    assert rows() == [{"text": "plain, packed"}]


def test_the_counter_limit():
    with pytest.raises(dqmap.RunError, match="limit of 1,000 counters"):
        dqmap.map(f"{MAPPERS}:CounterPerValue", write("in.csv", ORDERS), "out")


@pytest.mark.parametrize(
    ("address", "says"),
    [
        (f"{MAPPERS}:Ecko", "did you mean 'Echo'"),
        ("missing.py:Echo", "cannot be read"),
        ("broken.py:Echo", r'ZeroDivisionError.*\n.*broken.py", line 2'),
        ("broken.py", "expected FILE.py:Class"),
    ],
)
def test_a_mapper_that_cannot_be_loaded(address, says):
    write("broken.py", "import dqmap\n1 / 0\n")
    with pytest.raises(dqmap.UsageError, match=says):
        dqmap.map(address, write("in.csv", ORDERS), "out")


def test_a_reducer_gets_values_in_input_order_through_a_merge_of_many_runs():
    write("in.csv", "id\n" + "".join(f"{n}\n" for n in range(100, 400)))
    result = dqmap.map(f"{MAPPERS}:ByParity", "in.csv", "out", reducer=f"{MAPPERS}:Collect", reducers=2, split_size=16)

    assert rows() == [{"key": 1, "ids": list(range(101, 400, 2))}, {"key": 0, "ids": list(range(100, 400, 2))}]
    assert ([part.name[:12] for part in parts()], result.counters["KEYS"]) == (["part-r-00000", "part-r-00001"], 2)


@pytest.mark.parametrize("split_size", [None, 2])
def test_keys_that_cannot_be_sorted_are_named_as_the_cause(split_size):
    class Mixed(dqmap.Mapper):
        def map(self, offset, line, ctx):
            ctx.write(1, key=int(line) if line.isdecimal() else line)

    options = {"reducer": f"{ROOT}/examples/wordcount.py:Sum", "input_format": "text", "split_size": split_size}
    with pytest.raises(dqmap.RunError, match="keys of one type"):
        dqmap.map(Mixed, write("in.txt", "1\na\n"), "out", **options)


def test_word_count():
    text, example = (ROOT / "pyproject.toml").read_text(), ROOT / "examples" / "wordcount.py"
    options = {"reducer": f"{example}:Sum", "reducers": 3, "input_format": "text", "split_size": 500}
    dqmap.map(f"{example}:Words", write("in.txt", text), "out", **options)

    assert sorted(tuple(row.values()) for row in rows()) == sorted(Counter(text.lower().split()).items())


def test_the_price_check_and_totals_examples():
    example = ROOT / "examples" / "canteen.py"
    write("in.csv", "order_id,item,amount\n1,chai,15\n2,chai,16\n3,cake,9\n")
    result = dqmap.map(f"{example}:PriceCheck", "in.csv", "priced", cache=[write("menu.csv", "item,price\nchai,15\n")])
    dqmap.map(f"{example}:Totals", "in.csv", "out")

    assert result.counters == {"PRICE_OK": 1, "WRONG_PRICE": 1, "UNKNOWN_ITEM": 1, "HEADER": 1}
    assert [row["menu_price"] for row in rows("priced.outputs/disputed")] == [15, None]
    assert rows() == [{"item": "cake", "total": 9}, {"item": "chai", "total": 31}]


def test_a_command_with_counters():
    script = """
import sys
for line in sys.stdin:
    print(line.upper(), end="")
    print("reporter:counter:Group,LINES,1", file=sys.stderr)
"""
    lines = [f"line {n}" for n in range(30_000)]
    command = f"{sys.executable} {write('upper.py', script)}"
    summary = cli_json(
        "map", "--command", command, write("in.txt", "\n".join(lines)), "-o", "out", "--split-size", "200k"
    )

    assert summary["counters"] == {"LINES": 30_000}
    assert [row["value"] for row in rows()] == [line.upper() for line in lines]


def test_a_command_that_stops_reading_or_fails():
    write("in.txt", "a line\n" * 100_000)
    assert dqmap.map(None, "in.txt", "out", command="head -n 1").records["read"] == 100_000
    assert rows() == [{"value": "a line"}]
    done = cli("map", "--command", "sh -c 'echo out of tea >&2; exit 7'", "in.txt", "-o", "failed", status=3)
    assert "status 7" in done.stderr
    assert "out of tea" in done.stderr


@pytest.mark.parametrize("split_size", [None, 4])
def test_types_that_clash_become_text_wherever_the_splits_fall(split_size):
    class Mixed(dqmap.Mapper):
        def map(self, key, row, ctx):
            ctx.write(
                {"qty": int(row["qty"]) if row["qty"].isdigit() else row["qty"], "half": {"1": 1}.get(row["id"], 0.5)}
            )

    dqmap.map(Mixed, write("in.csv", ORDERS), "out", split_size=split_size)

    assert [tuple(row.values()) for row in rows()] == [("0", 1.0), ("1", 0.5), ("x", 0.5), ("2", 0.5)]
