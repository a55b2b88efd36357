import json
import os
import pty
import subprocess
import sys

import pytest
from support import DQMAP, ORDERS_RULES, cli, cli_json, rows, write

ORDERS = "order_id,item,amount\n1,Chai ,15\n2,dosa,abc\n3,poha\n"


def test_the_summary_is_plain_when_piped_and_names_lines():
    done = cli("check", write("in.csv", ORDERS), "-r", ORDERS_RULES, status=1)

    assert done.stdout.startswith("4 records read: 1 clean (1 repaired), 2 rejected, 1 skipped\n")
    for words in ("in.csv:3: amount is", "2,dosa,abc", "in.csv:4: has 2 fields instead of 3", "max 0.1%", "FAILED"):
        assert words in done.stdout
    assert ("\x1b" in done.output, done.stderr) == (False, "")


def test_a_terminal_gets_colour_and_a_bar_on_long_work():
    write("slow.py", "import time, dqmap\nclass Slow(dqmap.Mapper):\n def setup(self, ctx): time.sleep(1)")
    ours, theirs = pty.openpty()
    command = [*DQMAP, "map", "slow.py:Slow", write("in.csv", ORDERS), "-o", "out"]
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env={**os.environ, "TERM": "xterm"}):
        os.close(theirs)
        shown = b""
        while b"FAILED" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)

    assert b"/50 bytes" in shown
    assert b"\x1b[31m" in shown


def test_check_without_rules_judges_structure_and_writes_nothing(tmp_path):
    summary = cli_json("check", write("in.csv", ORDERS), status=1)

    assert summary["counters"] == {"GOOD": 2, "HEADER": 1, "WRONG_FIELDS": 1}
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_standard_input():
    cli("clean", "-", "-r", ORDERS_RULES, "-o", "out", input="order_id,item,amount\n1,Chai ,15\n")

    assert rows() == [{"order_id": 1, "item": "chai", "amount": 15}]


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["missing.csv"], "missing.csv: no such file"),
        (["in.csv", "-r", "missing.yaml"], "missing.yaml: cannot be read"),
        (["in.csv", "--split-size", "0"], "--split-size 0"),
        (["in.csv", "--workers", "0"], "--workers"),
        (["in.csv", "-D", "novalue"], "KEY=VALUE"),
        (["in.csv", "--rejects", "in.csv"], "in.csv"),
    ],
)
def test_wrong_usage_is_exit_2(arguments, says):
    write("in.csv", ORDERS)
    done = cli("check", *arguments, "--json", status=2)

    assert says in done.stderr
    assert json.loads(done.stdout)["status"] == "failed"


def test_a_file_name_that_is_not_utf8():
    name = write(os.fsdecode(b"landing/caf\xe9.csv"), ORDERS)

    for given in (name, "landing"):
        assert ".csv: the name is not UTF-8" in cli("check", given, status=2).stderr


def test_a_mistake_in_the_rules_is_found_before_any_data_is_read():
    write("rules.yaml", "columns:\n  id: {type: int}\n  qty:\n    type: int\n    min: few\n")
    done = cli("check", "missing.csv", "-r", "rules.yaml", status=2)

    assert done.stderr.startswith("dqmap: rules.yaml:5: columns.qty.min: 'few'")


def test_help_loads_no_arrow_and_a_plain_check_no_heavy_library():
    def imported(*arguments):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "dqmap", *arguments], capture_output=True, text=True
        )
        return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}

    assert "typer" in (for_help := imported("--help"))
    assert "pyarrow" not in for_help
    assert not imported("check", write("in.csv", ORDERS), "-r", ORDERS_RULES) & {
        "pandas.core",
        "duckdb",
        "rich",
        "jinja2",
    }
