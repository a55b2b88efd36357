"""Each fault ends with the rows and counters of an undisturbed run, or with a message that names it."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from support import DQMAP, ROOT, cli, cli_json, rows, wait_for, write

import dqmap

FAULTY = f"{ROOT}/tests/mappers.py:Faulty"
ROWS = [{"id": str(n)} for n in range(1000, 1600)]
COUNTERS = {"SEEN": 600, "HEADER": 1}


def fault(kind, times=1, at="1500"):
    write("in.csv", "id\n" + "".join(row["id"] + "\n" for row in ROWS))
    return {"fault": kind, "times": str(times), "at": at, "marks": str(Path("marks").absolute())}


def arguments(params):
    return ["map", FAULTY, "in.csv", "-o", "out", "--split-size", "1000", *(f"-D{k}={v}" for k, v in params.items())]


@pytest.mark.parametrize(("kind", "times"), [("exception", 3), ("hang", 1), ("crash", 1), ("exit", 1)])
def test_only_the_winning_attempt_counts(kind, times):
    result = dqmap.map(FAULTY, "in.csv", "out", params=fault(kind, times), split_size=1000, task_timeout=5)

    assert (rows(), result.counters) == (ROWS, COUNTERS)
    assert (result.runtime["tasks"], result.runtime["attempts"]) == (3, 3 + times)
    assert len(list(Path(".dqmap/runs", result.run_id, "logs").iterdir())) == 3 + times


@pytest.mark.parametrize(
    ("kind", "says"),
    [("exception", ["ValueError: no chai today", 'mappers.py", line', "in exception"]), ("crash", ["SIGKILL"])],
)
def test_a_task_out_of_attempts_names_the_split_and_the_record(kind, says):
    done = cli(*arguments(fault(kind, times=9)), status=3)

    for words in ["split 2 (in.csv, bytes 2000-3003)", "4 attempts, at line 502 ('1500')", *says]:
        assert words in done.stderr
    assert (len(Path("marks").read_text().split()), Path("out").exists()) == (4, False)


def test_a_killed_driver_is_resumed_and_leaves_no_worker():
    command = [*arguments(fault("hang")), "--workers", "1"]
    driver = subprocess.Popen([*DQMAP, *command])
    wait_for(lambda: Path("marks").exists() and Path("marks").read_text())
    driver.send_signal(signal.SIGKILL)
    driver.wait()
    wait_for(lambda: has_ended(int(Path("marks").read_text())))

    summary = cli_json(*command, "--resume")

    assert (rows(), summary["counters"]) == (ROWS, COUNTERS)
    assert (summary["runtime"]["resumed_tasks"], summary["runtime"]["attempts"]) == (2, 1)


def has_ended(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return not state or state.startswith("Z")


def test_resume_reuses_nothing_once_an_input_has_changed():
    params = fault("exception", times=4)
    with pytest.raises(dqmap.RunError):
        dqmap.map(FAULTY, "in.csv", "out", params=params, split_size=1000, workers=1)
    write("in.csv", Path("in.csv").read_text().replace("1000", "9000"))
    os.utime("in.csv", ns=(1, 1))
    result = dqmap.map(FAULTY, "in.csv", "out", params=params, split_size=1000, resume=True)

    assert (rows()[0], result.runtime["attempts"]) == ({"id": "9000"}, 3)


def test_a_fault_seen_only_from_a_wrong_start_does_not_count():
    """The second split's guess lands inside one long quoted value, whose lines look like records and headers."""
    note = "1500,x\nnote,id\n" * 10_000
    write("quoted.csv", f'id,note\n1,"{note}"\n2,end\n')
    result = dqmap.map(FAULTY, "quoted.csv", "out", params=fault("exception", times=9), split_size=80_000)

    assert (rows(), result.passed) == ([{"id": "1", "note": note}, {"id": "2", "note": "end"}], True)
