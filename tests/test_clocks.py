"""A timestamp column with no `timezone` never holds both local times and times in UTC."""

import os
from datetime import UTC, datetime

import pyarrow as pa
import pytest
from support import ANY_REJECTS, cli, rows, write

import dqmap

PLAIN, OFFSET = "2026-03-04 10:00", "2026-03-04T10:00+05:30"


def rules(at=(), **more):
    return {"columns": {"n": "int", "at": {"type": "timestamp", **dict(at)}}, "gates": ANY_REJECTS, **more}


def times(*values):
    return write("in.csv", "n,at\n" + "".join(f"1,{value}\n" for value in values))


@pytest.mark.parametrize("split_size", [None, 7])
@pytest.mark.parametrize("more", [{}, {"compute": {"at": '"at" + interval 1 hour'}}])
def test_both_kinds_fail_the_run(split_size, more):
    result = dqmap.clean(times(PLAIN, OFFSET, PLAIN), rules(**more), "out", split_size=split_size)

    assert (result.status, result.gates[-1].metric, rows()) == ("failed", "at", [])
    assert "`timezone`" in result.gates[-1].message


def test_one_kind_passes_and_so_do_both_in_a_zone():
    assert dqmap.check(times(OFFSET, "", "never", "2026-03-04T10:00Z"), rules()).status == "passed"
    assert dqmap.check(write("in.csv", f"n,at\n1,{PLAIN}\nx,{OFFSET}\n"), rules()).status == "passed"
    assert len(set(dqmap.check(times(PLAIN, OFFSET), rules({"timezone": "Asia/Kolkata"})).clean["at"])) == 1


def test_repetitive_and_typed_values():
    assert dqmap.check(times(*[PLAIN] * 3000, OFFSET), rules()).status == "failed"
    tables = [pa.table({"n": [1], "at": [datetime(2026, 3, 4, tzinfo=zone)]}) for zone in (None, UTC)]
    assert [dqmap.check(some, rules()).status for some in (*tables, tables)] == ["passed", "passed", "failed"]


@pytest.mark.parametrize(
    ("table", "faults"),
    [(f"{PLAIN},{OFFSET}", []), (f"{OFFSET},", ["at"]), (f"{PLAIN},{PLAIN}\n2026-01-01,{OFFSET}", ["due"])],
)
def test_a_lookup_is_held_to_the_same(table, faults):
    lookup = {"file": write("due.csv", f"at,due\n{table}\n"), "key": "at", "add": {"due": {"type": "timestamp"}}}
    result = dqmap.check(times(PLAIN), rules(lookups={"dues": lookup | {"on_fail": "warn"}}))

    assert [verdict.metric for verdict in result.gates if verdict.status == "failed"] == faults


def test_an_append_keeps_to_the_kind_that_was_published():
    runs = [(PLAIN, "append"), (OFFSET, "append"), (PLAIN, "append"), (OFFSET, "overwrite"), (PLAIN, "append")]
    passed = [dqmap.clean(times(value), rules(), "out", mode=mode).passed for value, mode in runs]

    assert passed == [True, False, True, True, False]


@pytest.mark.parametrize("rule", ["checks: {LATE: '\"at\" <= now()'}", "gates: [{metric: age(at), min: 0}]"])
@pytest.mark.parametrize(("zone", "status"), [("UTC", 0), ("America/New_York", 1)])
def test_times_in_utc_are_not_compared_with_a_local_clock(rule, zone, status):
    write("rules.yaml", "columns: {at: timestamp}\n" + rule)
    done = cli("check", times(OFFSET), "-r", "rules.yaml", status=status, env=os.environ | {"TZ": zone})

    assert ("`timezone`" in done.output) == bool(status)
