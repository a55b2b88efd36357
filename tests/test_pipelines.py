"""Steps, their order, their gates and their parameters."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ANY_REJECTS, DQMAP, ROOT, cli, cli_json, rows, wait_for, write

import dqmap
from dqmap.formats.records import MAX_RECORD
from pipelines import arrive, loaded, night, orders, pipeline, rules, statuses

TRUE, FALSE = {"run": ["true"]}, {"run": ["false"]}


def sql(query, **more):
    return {"needs": "orders", "sql": {"query": query, "output": "mart", "mode": "overwrite", **more}}


def test_a_failure_skips_what_needs_it_and_nothing_else():
    tell = ["sh", "-c", 'echo noise; printf %s "$DQMAP_SUMMARY" > "told $DQMAP_FAILED"']
    steps = {
        "watch": {"when": "failed", **TRUE},
        "load": {"needs": "mart", **TRUE},
        "mart": sql("from orders"),
        "other": TRUE,
        "alert": {"needs": "load", "when": "failed", "run": tell},
        "calm": {"needs": "other", "when": "failed", **TRUE},
        "after_calm": {"needs": "calm", **TRUE},
        "tidy": {"needs": "orders", "when": "always", **TRUE},
    }
    pipeline(steps)
    arrive("a.csv", [1, 2], bad=[2])

    summary = cli_json("run", "p.yaml", status=1)

    assert {name: step["status"] for name, step in summary["steps"].items()} == {
        "orders": "failed",
        **dict.fromkeys(["mart", "load", "calm", "after_calm"], "skipped"),
        **dict.fromkeys(["other", "alert", "tidy", "watch"], "passed"),
    }
    assert json.loads(Path("told orders").read_text())["steps"]["orders"]["counters"]["BAD_AMOUNT"] == 1


@pytest.mark.parametrize(
    ("step", "status", "says"),
    [
        (FALSE, 1, "exited with status 1"),
        ({"run": ["./absent"]}, 3, "cannot be started"),
        ({"run": ["sh", "-c", "sleep 60 & sleep 60"], "timeout": "0.1s"}, 1, "timed out"),
        (sql("select error('no') from orders"), 3, "the query failed"),
        (sql("select amuont from orders"), 2, "amuont"),
        (sql("from orders where false"), 1, ""),
        ({"check": {"input": "absent.csv"}}, 2, "no such file"),
    ],
)
def test_a_broken_step_still_raises_the_alert(step, status, says):
    pipeline({"broken": step, "alert": {"when": "failed", **TRUE}})
    arrive("a.csv", [1])
    result = dqmap.run("p.yaml")
    assert statuses(result) == {"orders": "passed", "broken": "failed", "alert": "passed"}
    assert (result.exit_status, says in result.steps["broken"].message, Path("mart").exists()) == (status, True, False)


def gate(metric, **bounds):
    return {"gates": [{"metric": metric, **(bounds or {"max": 1})}]}


@pytest.mark.parametrize(
    ("step", "says"),
    [
        ({"needs": "ordres", **TRUE}, "did you mean 'orders'"),
        ({"needs": "last", **TRUE}, "need each other"),
        ({"run": "echo hi"}, "list of arguments"),
        ({}, "exactly one of"),
        ({"run": ["echo", "${nope}"]}, "unknown parameter 'nope'"),
        ({"needs": "orders", **TRUE, **gate("orders.BAD_AMOUTN")}, "did you mean 'BAD_AMOUNT'"),
        ({"needs": "orders", **TRUE, **gate("ordres.clean")}, "did you mean 'orders'"),
        ({"needs": "orders", **TRUE, **gate("orders.mean(amuont)")}, "did you mean 'amount'"),
        ({"needs": "orders", **TRUE, **gate("clean")}, "as in orders.clean"),
        ({"needs": "orders", **TRUE, **gate("orders.clean", max="many")}, "not a number"),
        ({"needs": "orders", **TRUE, **gate("orders.clean", max=1, per="file")}, "per: file"),
        ({**TRUE, **gate("orders.clean")}, "add it to `needs`"),
        ({"check": {"input": "x", "rules": "absent.yaml"}}, "cannot be read"),
        ({"check": {"input": "x", "rules": "wrong.yaml"}}, "wrong.yaml:1"),
        ({"map": {"input": "x", "mapper": "absent.py:M", "output": "o"}}, "absent.py"),
        ({"clean": {"input": "x", "rules": "r", "output": "o", "incremental": True, "mode": "overwrite"}}, "appends"),
        (sql("selcet 1"), "syntax error"),
        (sql("from ordres"), "ordres"),
        (sql("select 1; select 2"), "one SELECT"),
        (sql("copy orders to 'x.csv'"), "one SELECT"),
    ],
)
def test_a_mistake_stops_the_pipeline_before_its_first_step(step, says):
    pipeline({"last": step})
    arrive("a.csv", [1])
    write("wrong.yaml", "colums: {}")
    with pytest.raises(dqmap.UsageError, match=r"p\.yaml:\d+: ") as raised:
        dqmap.run("p.yaml")
    assert (says in str(raised.value), Path("out").exists()) == (True, False), raised.value


@pytest.mark.parametrize(
    ("gates", "status"),
    [
        (gate("orders.BAD_AMOUNT", max="25%"), "passed"),
        (gate("orders.BAD_AMOUNT", max="24%"), "failed"),
        (gate("orders.amount.type", max=0, level="warn"), "warned"),
        (gate("orders.max(id)", max=3), "passed"),
        (gate("orders.max(id)", max=2), "failed"),
        (gate("mart.rows", min="100%", of="orders.clean"), "failed"),
        (gate("mart.sum(id)", min="50%", of="orders.sum(id)"), "passed"),
        (gate("orders.clean", min="80%", of="history"), "passed"),
    ],
)
def test_gates_on_earlier_steps(gates, status):
    rules(*ANY_REJECTS)
    pipeline({"mart": sql("from orders where id > 1"), "load": {"needs": "mart", "run": ["touch", "ran"], **gates}})
    arrive("a.csv", [1, 2, 3, 4], bad=[4])
    assert (dqmap.run("p.yaml").status, Path("ran").exists()) == (status, status != "failed")


def test_a_gate_on_an_earlier_steps_history_and_on_a_steps_own_rows():
    mart = sql("from orders where id < 12") | gate("rows", min="100%", of="orders.clean")
    pipeline({"mart": mart, "load": {"needs": "orders", **TRUE, **gate("orders.clean", min="80%", of="history")}})
    seen = []
    for name, ids in (("a", range(10)), ("a", range(10)), ("b", [10]), ("c", range(11, 40))):
        arrive(name, ids)
        seen.append(list(statuses(dqmap.run("p.yaml")).values())[1:])
    assert seen == [["passed", "passed"], ["passed", "passed"], ["passed", "failed"], ["failed", "passed"]]
    assert len(rows("mart")) == 11


@pytest.mark.parametrize("value", ["it's", "a b; touch x", "*", "[ab]", "x' or '1'='1", "$(id) ${date}"])
def test_a_value_stays_one_value(value):
    query = "select ${v} as bare, '<${v}>''' as quoted, $v as own, date '${date-1}' as day from orders where id < ${n};"
    echo = [sys.executable, "-c", "import sys; open('said', 'w').write(repr(sys.argv[1:]))", "${v}", "$${v}"]
    top = {"params": {"v": None, "n": 10}}
    pipeline({"mart": sql(query), "say": {"run": echo}}, top, input="landing/${v}/*.csv", output="out/${date:%Y/%m}")
    arrive(f"{value}/a.csv", [2])
    arrive("a/a.csv", [3])

    assert dqmap.run("p.yaml", params={"v": value, "date": "2026-03-01"}).status == "passed"

    [row] = rows("mart")
    assert [*map(str, row.values())] == [value, f"<{value}>'", value, "2026-02-28"]
    assert (loaded("out/2026/03"), Path("said").read_text()) == ([2], repr([value, "${v}"]))


@pytest.mark.parametrize(
    ("params", "says"),
    [
        ({}, "-D v=VALUE"),
        *(({"v": value}, "one name in a path") for value in ("..", "a/b", "")),
        ({"v": "a", "dtae": "x"}, "did you mean 'date'"),
        ({"v": "a", "date": "monday"}, "not a date"),
    ],
)
def test_values_that_are_refused(params, says):
    with pytest.raises(dqmap.UsageError, match=says):
        dqmap.run(pipeline(top={"params": {"v": None}}, output="out/${v}"), params=params)


def test_a_dry_run_changes_nothing():
    pipeline({"mart": sql("from orders")})
    arrive("a.csv", [1])
    before = sorted(Path().rglob("*"))
    shown = cli("run", "p.yaml", "--dry-run").stdout
    assert ("landing/* (1 file, 1 new or changed)" in shown, "2. mart (sql)" in shown) == (True, True)
    assert sorted(Path().rglob("*")) == before


def test_a_second_run_is_refused():
    pipeline({"slow": {"run": ["sh", "-c", "touch began; until test -e go; do sleep 0.02; done"]}})
    with subprocess.Popen([*DQMAP, "run", "p.yaml"], stdout=subprocess.DEVNULL) as first:
        try:
            wait_for(Path("began").exists)
            for options in ({}, {"work_dir": "elsewhere"}):
                with pytest.raises(dqmap.RunError, match="already running"):
                    night(**options)
        finally:
            Path("go").touch()
    assert (first.returncode, night().status) == (0, "passed")


def test_a_map_step_and_a_lookup_that_an_earlier_step_makes(monkeypatch):
    write("m.py", "import dqmap\nclass M(dqmap.Mapper):\n def map(self, k, v, c): c.count('SEEN'); c.write(v)")
    write("look.yaml", "columns: {id: {type: int}}\nlookups: {known: {file: out, key: id}}")
    write("more.csv", orders([1, 7]))
    steps = {
        "copy": {"map": {"mapper": "m.py:M", "input": "more.csv", "output": "copy"}},
        "look": {"needs": ["orders", "copy"], "check": {"input": "copy", "rules": "look.yaml"}},
    }
    steps["look"]["gates"] = [{"metric": "known.lookup", "max": "50%", "of": "copy.SEEN"}]
    file = Path(pipeline(steps)).absolute()
    arrive("a.csv", [1])
    monkeypatch.chdir("landing")
    result = dqmap.run(file)
    assert (result.status, result.steps["look"].result.records["rejected"]) == ("passed", 1)


@pytest.mark.parametrize(
    "output", [{}, {"format": "csv"}, {"format": "csv", "header": False}, {"format": "jsonl"}, {"partition_by": "day"}]
)
def test_a_query_sees_the_same_values_in_every_format(output):
    columns = {"code": {}, "price": {"type": "decimal", "scale": 2}, "day": {"type": "date"}, "n": {"type": "int"}}
    rules(columns=columns, output=output)
    pipeline(
        {"mart": sql("select code, price::text as price, year(day) as y, sum(n) as n from orders group by all")},
        output="o[1]",
    )
    for name, code in (("a", "007"), ("b", '"#a,""\r\nb"')):
        write(f"landing/{name}.csv", f"code,price,day,n\n{code},1234567890123456.10,2026-03-04,2\n")
        assert dqmap.run("p.yaml").status == "passed"
    found = sorted(rows("mart"), key=str)
    assert found == [{"code": code, "price": "1234567890123456.10", "y": 2026, "n": 2} for code in ('#a,"\r\nb', "007")]
    assert type(found[0]["n"]) is int


def test_a_query_with_comments_and_unusual_types():
    query = (
        "with x as (from orders) -- it's ${not} read\nselect count(*), [1] as l, interval 1 day as i from x; -- done"
    )
    pipeline({"mart": sql(query)})
    arrive("a.csv", [1])
    assert (dqmap.run("p.yaml").status, rows("mart")) == ("passed", [{"count_star()": 1, "l": [1], "i": "1 day"}])


def test_an_incremental_query_takes_each_row_once():
    pipeline({"mart": sql("select id from orders", mode="append", incremental=True)})
    for ids in ([1, 2], [1, 2], [3]):
        arrive(f"{ids[0]}.csv", ids)
        assert dqmap.run("p.yaml").status == "passed"
    assert loaded("mart") == [1, 2, 3]


def test_the_examples():
    for folder in ("pipelines", "sample_data"):
        shutil.copytree(ROOT / folder, folder, ignore=shutil.ignore_patterns(".dqmap"))
    for file in Path("sample_data").rglob("*.csv"):
        os.utime(file, (1, 1))  # or a fresh clone's files would be left to settle
    assert dqmap.run("pipelines/ci.yaml", fail_on="warn").status == "passed"
    first = cli("run", "pipelines/nightly.yaml")
    assert ("item,orders,total" in first.stderr, len(rows("build/nightly/orders"))) == (True, 108)
    assert dqmap.run("pipelines/nightly.yaml").steps["orders"].message == "nothing new"
    bad = dqmap.run("pipelines/nightly.yaml", params={"landing": "../sample_data/bad_landing"})
    assert list(statuses(bad).values()) == ["failed", "skipped", "skipped", "passed"]


@pytest.mark.parametrize("format", ["parquet", "csv", "jsonl"])
@pytest.mark.parametrize(("keys", "zone"), [([], "Asia/Kolkata"), (["day", "note"], "Asia/Kolkata"), ([], "+05:00")])
def test_a_query_sees_nulls_times_and_odd_text_as_they_were_cleaned(format, keys, zone):
    columns = {"day": {"type": "date"}, "note": {}, "at": {"type": "timestamp", "timezone": zone}}
    columns |= {"ok": {"type": "bool"}, "x": {"type": "float"}}
    text = 'day,note,at,ok,x,more\n"","","","","",""\n2026-03-04,a/b=%41 é,2026-03-04 05:06:07.5,yes,0.1,2026-01-02\n'
    write("landing/a.csv", text + "2026-03-05,NULL,,no,1e300,2026-01-03\n")
    expected = dqmap.clean("landing", rules(columns=columns), "plain").clean.to_pylist()
    rules(columns=columns, output={"format": format, "partition_by": keys})
    assert dqmap.run(pipeline({"mart": sql("from orders order by day nulls first")})).status == "passed"
    assert rows("mart") == expected
    assert rows("mart")[1]["at"].hour == 5  # so a day is the column's own, not UTC's


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_a_query_reads_the_longest_record(format):
    write("landing/a.csv", "note\n" + "x" * (MAX_RECORD - 10) + "\n")
    rules(columns={"note": {}}, output={"format": format})

    assert dqmap.run(pipeline({"mart": sql("select length(note) as n from orders")})).status == "passed"
    assert rows("mart") == [{"n": MAX_RECORD - 10}]


def test_a_dry_run_points_out_an_alert_that_could_not_start():
    steps = dqmap.run(pipeline({"a": {"run": ["./notify.sh"]}, "b": TRUE}), dry_run=True).steps
    assert ["warning" in steps[name].plan for name in "ab"] == [True, False]
