"""Whatever happens to a run, OUT is the whole old output or the whole new one."""

import json
import os
import resource
import signal
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support import DQMAP, ORDERS_RULES, cli, parts, rows, wait_for, write

import dqmap
from dqmap.runtime import swap

RULES = {"columns": {"id": {"type": "int"}}}
OLD, NEW = [{"id": 1}, {"id": 2}], [{"id": 7}, {"id": 8}]

# Forks once per step, and has the child kill itself just before its n-th change to the file system.
KILL_AT_EVERY_STEP = """
import itertools, json, os, pathlib, shutil, signal, sys
import pyarrow.parquet as pq
import dqmap.api
from dqmap.runtime import commit, journal, swap

rules, mode, way = {"columns": {"id": {"type": "int"}}}, *sys.argv[1:]
if way == "two renames":
    swap._exchange = lambda *_: False
if way == "journal":
    commit.os.path.ismount = lambda _: True

def in_child(work):
    if not (child := os.fork()):
        work()
        os._exit(0)
    return os.waitpid(child, 0)[1]

def die_at(step):
    steps = itertools.count(1)
    def watch(frame, event, argument):
        if event == "line" and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)
        return watch
    names = ("publish", "_recover", "_settle")
    sys.settrace(lambda frame, *_: watch if frame.f_code.co_name in names else None)
    dqmap.clean("new.csv", rules, "out", mode=mode, split_size=4)

def state():
    files = map(pq.ParquetFile, pathlib.Path("out").glob("part-*"))
    ids = [file.read(use_threads=False)["id"].to_pylist() for file in files]
    return [sorted(sum(ids, [])), os.path.exists("out/_SUCCESS")]

dqmap.clean("bad.csv", rules, "out", mode=mode)  # so that no child has anything to import
for step in itertools.count(1):
    assert not in_child(lambda: dqmap.clean("old.csv", rules, "out", mode="overwrite", split_size=4))
    was_killed, seen = in_child(lambda: die_at(step)), state()
    assert not in_child(lambda: dqmap.clean("bad.csv", rules, "out", mode=mode))
    print(json.dumps([seen, state(), sorted(os.listdir()), os.listdir(".dqmap/scratch")]), flush=True)
    if not was_killed:
        break
"""


@pytest.fixture
def published():
    write("new.csv", "id\n7\n8\n")
    dqmap.clean(write("old.csv", "id\n1\n2\n"), RULES, "out", split_size=4)


def leftovers():
    return [*Path().glob(".out*"), *Path(".dqmap/scratch").glob("[!.]*")]


@pytest.mark.parametrize(
    ("mode", "way"),
    [("overwrite", "exchange"), ("overwrite", "two renames"), ("overwrite", "journal"), ("append", "journal")],
)
def test_a_kill_at_every_line_of_publishing(published, mode, way):
    write("bad.csv", "id\nx\n")
    done = subprocess.run([sys.executable, "-c", KILL_AT_EVERY_STEP, mode, way], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    whole = [[[1, 2], True], [[1, 2, 7, 8] if mode == "append" else [7, 8], True]]
    steps = [json.loads(line) for line in done.stdout.splitlines()]
    for seen, recovered, names, scratch in steps:
        assert seen in whole or (way != "exchange" and not seen[1])
        assert recovered in whole
        assert (names, scratch) == ([".dqmap", "bad.csv", "new.csv", "old.csv", "out"], [".gitignore"])
    assert (steps[0][1], steps[-1][1]) == tuple(whole)


def start_long_run(lab):
    arguments = ["clean", lab, "-r", ORDERS_RULES, "-o", "out", "--mode", "overwrite", "--split-size", "6k"]
    process = subprocess.Popen([*DQMAP, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    wait_for(lambda: list(Path(".dqmap/scratch").glob("*/done-*/map-*")))
    return process


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_the_old_output_and_the_next_run_clears_up(published, lab, number):
    process = start_long_run(lab)
    process.send_signal(number)
    said = process.communicate()[1]

    assert rows() == OLD
    assert number == signal.SIGKILL or (process.returncode, said) == (
        130,
        "dqmap: interrupted; no partial output was left\n",
    )
    dqmap.clean("new.csv", RULES, "out", mode="overwrite")
    assert (rows(), leftovers()) == (NEW, [])


def test_a_second_run_aimed_at_the_same_output_is_refused(published, lab):
    first = start_long_run(lab)
    first.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(dqmap.RunError, match="another dqmap run is writing"):
            dqmap.clean("new.csv", RULES, Path("out").absolute(), mode="overwrite", work_dir="elsewhere")
    finally:
        first.kill()
        first.communicate()
    assert rows() == OLD


@pytest.mark.parametrize("content", ["id\n7\n8\n9\n", "id\n", "id\n6\n8\n"])
def test_an_input_that_changes_during_the_run(published, content):
    def change(done, total):
        write("new.csv", content)
        os.utime("new.csv", ns=(1, 1))

    with pytest.raises(dqmap.RunError, match=r"new\.csv changed while being read"):
        dqmap.clean("new.csv", RULES, "out", mode="overwrite", progress=change, split_size=2, workers=1)
    assert (rows(), leftovers()) == (OLD, [])


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_no_room_to_write(published, lab, format):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    options = ["-o", "out", "--mode", "overwrite", "--format", format]
    done = cli("clean", lab, "-r", ORDERS_RULES, *options, status=3, preexec_fn=limit)

    assert "File too large" in done.stderr
    assert (rows(), leftovers()) == (OLD, [])


def test_a_failed_gate_leaves_the_output_as_it_was(published):
    before = parts()
    assert not dqmap.clean(write("bad.csv", "id\nx\n"), RULES, "out", mode="overwrite").passed
    assert (parts(), leftovers()) == (before, [])


@pytest.mark.parametrize(
    ("file", "options", "says"),
    [
        (None, {"mode": None}, "add --mode"),
        ("out/notes.txt", {}, "notes.txt', which dqmap did not write"),
        ("out/part-m-00000", {}, "did not write"),
        ("out/x=1/.keep", {"mode": "append"}, "did not write"),
        (None, {"inputs": "out"}, "holds out/part-m"),
        (None, {"output": "."}, "holds new.csv"),
        (None, {"work_dir": "out/work"}, "holds out/work"),
        (None, {"rejects": "out/rejects.parquet"}, "holds out/rejects"),
        ("file", {"output": "file"}, "is a file"),
    ],
)
def test_what_is_never_replaced(published, file, options, says):
    if file:
        write(file, "mine")
    before = sorted(Path("out").rglob("*"))
    with pytest.raises(dqmap.UsageError, match=says):
        dqmap.clean(**{"inputs": "new.csv", "rules": RULES, "output": "out", "mode": "overwrite"} | options)
    assert sorted(Path("out").rglob("*")) == before


def test_a_file_added_to_the_output_during_the_run_is_kept(published):
    with pytest.raises(dqmap.UsageError, match="did not write"):
        dqmap.clean("new.csv", RULES, "out", mode="overwrite", progress=lambda *_: write("out/mine.txt", "mine"))
    assert Path("out/mine.txt").exists()


@pytest.mark.skipif(not Path("/dev/shm").is_dir(), reason="needs a second file system")
@pytest.mark.parametrize("can_exchange", [True, False])
def test_an_output_linked_to_another_file_system(can_exchange, monkeypatch):
    if not can_exchange:
        monkeypatch.setattr(swap, "_exchange", lambda *_: False)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as other:
        Path("out").symlink_to(Path(other, "real"))
        for text in ("id\n1\n2\n", "id\n7\n8\n"):
            dqmap.clean(write("in.csv", text), RULES, "out", mode="overwrite")
        assert (rows(), Path("out").is_symlink(), [path.name for path in Path(other).iterdir()]) == (
            NEW,
            True,
            ["real"],
        )


def test_the_output_is_ordinary_and_the_work_folder_private():
    write("rules.yaml", "columns: {id: {type: int}}\ngates: [{metric: rejected, max: 1}]")
    cli("clean", write("in.csv", "id\n1\nx\n"), "-r", "rules.yaml", "-o", "out", umask=0o022)

    paths = [Path("out"), *parts(), Path(".dqmap"), *Path(".dqmap").rglob("*.parquet")]
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o755, 0o644, 0o700, 0o600]
    assert Path(".dqmap/.gitignore").read_text() == "*\n"
