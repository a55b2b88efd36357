"""Each file is loaded exactly once."""

import gzip
import json
import os
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path
from urllib.parse import quote

import pytest
from servers import ACCESS_KEY, SECRET_KEY, s3_server
from support import ANY_REJECTS, cli, cli_json, parts, rows, write

import dqmap
from dqmap.pipeline import arrivals
from dqmap.storage import Location
from pipelines import COLUMNS, arrive, loaded, night, orders, pipeline, quarantined, rules, statuses

FEW_REJECTS = {"metric": "rejected", "max": "10%"}
USUAL_VOLUME = {"metric": "clean", "min": "80%", "of": "history"}


def test_a_week_of_nights():
    rules(FEW_REJECTS, USUAL_VOLUME)
    total = {"query": "select count(*) as n from orders", "output": "mart", "mode": "overwrite"}
    pipeline({"mart": {"needs": "orders", "sql": total}, "alert": {"when": "failed", "run": ["touch", "alerted"]}})
    published = []

    def run(status, sent, **options):
        result = dqmap.run("p.yaml", **options)
        step, is_bad = result.steps["orders"], status == "failed"
        assert statuses(result) == {
            "orders": status,
            "mart": "skipped" if is_bad else "passed",
            "alert": "passed" if is_bad else "skipped",
        }
        published.extend([step.result.run_id] * step.result.published)
        rejected = [int(row["raw"].split(",")[0]) for row in quarantined(*published)]
        assert sorted(loaded() + rejected) == list(range(sent))
        assert rows("mart") == [{"n": len(loaded())}]
        return step

    arrive("mon.csv", range(20), bad=[3])
    assert [gate.status for gate in run("passed", 20).result.gates] == ["passed", "not judged"]

    before = parts()
    assert (run("passed", 20).message, parts()) == ("nothing new", before)

    arrive("wed.csv", range(20, 40), bad=range(25, 40))
    run("failed", 20)

    arrive("wed.csv", range(20, 40), bad=[25])
    run("passed", 40)

    shutil.copy("landing/mon.csv", "landing/mon (1).csv")
    arrive("fri.csv", range(40, 60))
    [note] = run("warned", 60).result.warnings
    assert (note.file, "same content as landing/mon.csv" in note.message) == ("landing/mon (1).csv", True)

    arrive("sat.csv", range(60, 70))
    assert "52.63% of the usual 19" in run("failed", 60).result.gates[1].message
    run("passed", 70, accept_history=True)

    shutil.rmtree("landing")
    rules(FEW_REJECTS, USUAL_VOLUME, columns=COLUMNS | {"amount": {"type": "int", "repair": [{"extract": r"(\d+)"}]}})
    assert [dqmap.replay(run_id).records["clean"] for run_id in published * 2] == [1, 1, 0, 0, 0, 0, 0, 0]
    assert (loaded(), quarantined(*published)) == (list(range(70)), [])


# Forks once per line, and has the child kill itself there. Then another child runs to the end.
KILL_AT_EVERY_LINE = """
import itertools, json, os, pathlib, shutil, signal, sys
import pyarrow.parquet as pq
import dqmap
from dqmap.runtime import commit

job, way, *names = sys.argv[1:]
if way == "journal":
    commit.os.path.ismount = lambda _: True
run = lambda: dqmap.run("p.yaml", workers=1)
work = run if job == "run" else lambda: dqmap.replay(first, "lenient.yaml", workers=1)

def in_child(work):
    if not (child := os.fork()):
        work()
        os._exit(0)
    return os.waitpid(child, 0)[1]

def die_at(step):
    steps, seen = itertools.count(1), set()
    def watch(frame, event, argument):
        # A loop's later turns matter only where each changes the work folder.
        here = (frame.f_code, frame.f_lineno, frame.f_code.co_name == "apply" and frame.f_locals.get("path"))
        if event == "line" and here not in seen and not seen.add(here) and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)
        return watch
    sys.settrace(lambda frame, *_: watch if frame.f_code.co_name in names else None)
    work()

def column(folder, pattern, name):
    files = map(pq.ParquetFile, pathlib.Path(folder).glob(pattern))
    return sorted(sum((file.read(use_threads=False)[name].to_pylist() for file in files), []))

first = run().steps["orders"].result.run_id
if job == "run":
    pathlib.Path("later.csv").rename("landing/later.csv")
for folder in ("out", ".dqmap"):
    shutil.copytree(folder, f"saved/{folder}")
work()  # so that no child has anything to import
for step in itertools.count(1):
    for folder in ("out", ".dqmap"):
        shutil.rmtree(folder)
        shutil.copytree(f"saved/{folder}", folder)
    was_killed = in_child(lambda: die_at(step))
    had = len(column("out", "part-*", "id"))
    assert not in_child(work)
    [history] = pathlib.Path(".dqmap/history").glob("*.json")
    state = [column("out", "part-*", "id"), column(".dqmap/runs", "*/quarantine/*", "raw")]
    state += [len(json.loads(history.read_text())["baseline"]), list(pathlib.Path(".dqmap/pending").glob("*.json"))]
    print(json.dumps([had, state], default=str), flush=True)
    if not was_killed:
        break
"""


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (
            "run exchange _commit pending apply store store_quarantine publish",
            [[1, 4], ["2,Rs 5", "3,-1", "5,Rs 5"], 2, []],
        ),
        ("run journal publish _settle", [[1, 4], ["2,Rs 5", "3,-1", "5,Rs 5"], 2, []]),
        ("replay exchange pending apply", [[1, 3], ["2,Rs 5"], 1, []]),
    ],
)
def test_a_kill_at_every_line_from_staging_to_the_ledger(arguments, expected):
    columns = {"id": {"type": "int"}, "amount": {"type": "int"}}  # with no `unique` to hide a double load
    Path(rules(columns=columns)).rename("lenient.yaml")
    rules(*ANY_REJECTS, columns=columns | {"amount": COLUMNS["amount"]})
    pipeline()
    write("landing/first.csv", orders([1, 2], bad=[2]) + "3,-1\n")
    write("later.csv", orders([4, 5], bad=[5]))

    done = subprocess.run(
        [sys.executable, "-c", KILL_AT_EVERY_LINE, *arguments.split()], capture_output=True, text=True
    )

    assert done.returncode == 0, done.stderr
    had, states = zip(*map(json.loads, done.stdout.splitlines()), strict=True)
    assert (set(had), [state for state in states if state != expected]) == ({1, 2}, [])


def test_a_run_killed_after_publishing_to_yesterdays_folder(monkeypatch):
    pipeline(output="out/${date}")
    arrive("a.csv", [1])
    with monkeypatch.context() as patch:
        patch.setattr("dqmap.jobs.pending.apply", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            night(params={"date": "2026-03-04"})
    arrive("b.csv", [2])
    night(params={"date": "2026-03-05"})
    assert (loaded("out/2026-03-04"), loaded("out/2026-03-05")) == ([1], [2])


@pytest.mark.parametrize(
    ("on_change", "status", "ids"),
    [("fail", "failed", [1]), ("load", "passed", [1, 2, 3]), ("ignore", "passed", [1, 3])],
)
def test_a_published_file_that_changes(on_change, status, ids):
    pipeline(on_change=on_change)
    arrive("a.csv", [1])
    night()
    before = Path("landing/a.csv").stat()
    arrive("a.csv", [2])
    os.utime("landing/a.csv", ns=(before.st_atime_ns, before.st_mtime_ns))  # the same size and time
    arrive("b.csv", [3])
    for _ in range(2):
        assert (night().status, loaded()) == (status, ids)
    arrive("a.csv", [1])
    assert (night().status != "failed", loaded()) == (True, sorted({*ids, 3}))


def test_copies_are_told_by_content_and_reported_once():
    rules(columns={"id": {"type": "int"}})
    pipeline()
    arrive("a.csv", [1])
    arrive("b.csv", [1])
    arrive("c.csv", [2])
    assert [note.file for note in night().result.warnings] == ["landing/b.csv"]
    write("landing/d.csv.gz", gzip.compress(orders([2]).encode()))
    assert [note.file for note in night().result.warnings] == ["landing/d.csv.gz"]
    Path("landing/a.csv").touch()
    assert (night().status, loaded()) == ("passed", [1, 2])


def test_the_members_of_an_archive_are_loaded_one_by_one():
    rules(FEW_REJECTS | {"per": "file"})
    pipeline()
    for bad, ids in (([2], [1]), ([], [1, 2]), ([], [1, 2])):
        with zipfile.ZipFile("landing/all.zip", "w") as archive:
            archive.writestr("a.csv", orders([1]))
            archive.writestr("b.csv", orders([2], bad))
        assert (night().result.errors, loaded()) == ([], ids)


def test_uploads_in_progress_are_left(monkeypatch):
    pipeline(settle="5s")
    for place, name in enumerate(["a.csv", "b.csv", "c.csv.part", "d.CRDOWNLOAD", ".e.csv", "~$f.xlsx", "g._COPYING_"]):
        arrive(name, [place])
    slept = []
    monkeypatch.setattr(arrivals.time, "sleep", lambda seconds: (slept.append(seconds), arrive("b.csv", [1, 9])))
    assert ("left for now: landing/b.csv" in night().message, loaded(), slept) == (True, [0], [5])
    os.utime("landing/b.csv", (1, 1))
    assert (night().message, loaded(), slept) == ("1 new file", [0, 1, 9], [5])


def test_markers(monkeypatch):
    pipeline(marker="landing/READY")
    arrive("a.csv", [1])
    assert ("waiting for the marker landing/READY" in night().message, loaded()) == (True, [])
    os.utime(write("landing/READY", ""), (1, time.time() - 86400))
    assert (night().status, loaded()) == ("passed", [])

    pipeline(marker="landing/READY", wait="1h")
    monkeypatch.setattr(arrivals.time, "sleep", lambda _: write("landing/READY", ""))
    assert (night().status, loaded()) == ("passed", [1])

    Path("landing/READY").unlink()
    pipeline(marker="{file}.done")
    arrive("b.csv", [2])
    arrive("c.csv", [3])
    write("landing/c.csv.done", "")
    assert (night().status, loaded()) == ("passed", [1, 3])


def test_nothing_new_fails_only_a_gate_on_files():
    rules({"metric": "rows", "min": 1}, USUAL_VOLUME)
    pipeline(
        {"mart": {"needs": "orders", "sql": {"query": "select sum(amount), max(note) from orders", "output": "m"}}}
    )
    assert statuses(dqmap.run("p.yaml")) == {"orders": "passed", "mart": "passed"}
    assert not Path("out").exists()
    rules({"metric": "files", "min": 1})
    assert night().status == "failed"


def test_a_missing_landing_zone_is_no_quiet_night():
    pipeline(input="landnig/*.csv")
    assert (night().status, "there is no folder" in night().message) == ("failed", True)


@pytest.mark.parametrize(("options", "ids"), [({}, [1, 2, 3]), ({"unique": "run"}, [1, 2, 2, 3])])
def test_unique_across_nights(options, ids):
    rules(*ANY_REJECTS)
    pipeline(**options)
    for name, sent in (("a.csv", [1, 2]), ("b.csv", [2, 3])):
        arrive(name, sent)
        night()
    assert loaded() == ids


@pytest.mark.parametrize(
    "output", [{}, {"format": "csv"}, {"format": "csv", "header": False}, {"format": "jsonl"}, {"partition_by": "id"}]
)
def test_unique_across_plain_appends(output):
    rules(*ANY_REJECTS, output=output)
    results = [
        dqmap.clean(write("in.csv", orders(ids, bad=[0])), "rules.yaml", "out", mode="append")
        for ids in ([0], [1, 2], [2, 3])
    ]
    assert [result.counters["DUPLICATE"] for result in results] == [0, 0, 1]
    assert "repeats that of out/" in results[2].rejects["message"][0].as_py()


def test_the_ledger_outlives_renaming_moving_and_pruning(monkeypatch):
    Path("here").mkdir()
    monkeypatch.chdir("here")
    rules(columns={"id": {"type": "int"}})
    pipeline(top={"keep": "0s"})
    arrive("a.csv", [1])
    night()
    assert list(Path(".dqmap/runs").glob("2*")) == []
    write("q.yaml", Path("p.yaml").read_text().replace("orders:", "sales:"))
    shutil.copytree(".", "../there")
    step = dqmap.run("../there/q.yaml").steps["sales"]
    assert (step.status, step.message, loaded("../there/out")) == ("passed", "nothing new", [1])


@pytest.mark.parametrize("harm", ["lost", "damaged", "later"])
def test_without_its_ledger_a_step_loads_nothing_twice(harm):
    rules(columns={"id": {"type": "int"}})
    pipeline()
    arrive("a.csv", [1])
    night()
    [ledger] = Path(".dqmap/ledgers").glob("*.json")
    if harm == "lost":
        shutil.rmtree(".dqmap")
    else:
        ledger.write_text('{"format_version": 2}' if harm == "later" else "")
    step = night()
    assert (step.status, {"lost": "adopt"}.get(harm, harm) in step.message, loaded()) == ("failed", True, [1])


def test_an_output_that_is_gone_is_reported():
    pipeline()
    arrive("a.csv", [1])
    night()
    shutil.rmtree("out")
    [note] = night().result.warnings
    Path(note.message.rpartition(" ")[2]).unlink()
    assert (night().status, loaded()) == ("passed", [1])


def test_per_file_gates_hold_a_file_back_whole():
    rules(FEW_REJECTS | {"per": "file"}, {"metric": "mean(amount)", "max": 100, "per": "file"})
    pipeline()
    arrive("a.csv", [1, 2, 3], bad=[1])  # its keys must not count against b
    arrive("b.csv", range(2, 20), bad=[19])
    arrive("c.csv", [4, 5, 30])  # bad only for its duplicates
    arrive("d.csv", [30, 31, *range(40, 50)])
    write("landing/e.csv", "id,amount\n60,5000\n")
    step = night(split_size=16)
    assert (step.status, [note.file[-5] for note in step.result.warnings]) == ("warned", ["a", "e", "c"])
    assert loaded() == [*range(2, 19), 30, 31, *range(40, 50)]
    assert [row["raw"] for row in quarantined()] == ["19,Rs 5"]
    assert night().status == "failed"  # all that is left is bad
    arrive("a.csv", [1])
    assert (night().status, loaded()[0]) == ("warned", 1)
    assert not dqmap.check("landing/*", "rules.yaml").passed


def test_history_of_a_plain_clean():
    rules({"metric": "clean", "min": "50%", "max": "150%", "of": "history"}, allow_empty=True)

    def clean(count, out="out", **options):
        result = dqmap.clean(write("in.csv", orders(range(count))), "rules.yaml", out, mode="overwrite", **options)
        return result.gates[0].status, result.gates[0].min

    assert [clean(0), clean(10), clean(4), clean(14)] == [("not judged", None)] * 2 + [("failed", 5), ("passed", 5)]
    assert [clean(6), clean(100, "other")] == [("passed", 6), ("not judged", None)]
    assert [clean(100, accept_history=True), clean(100)] == [("passed", None), ("passed", 50)]
    assert [clean(60)[1] for _ in range(8)] == [50, 50, 40, 30, 30, 30, 30, 30]


@pytest.mark.parametrize(("sent", "advises"), [(orders([11]), True), (orders([11, 12], [12]), False), ("", False)])
def test_a_drop_is_no_new_normal_while_files_are_left_out(sent, advises):
    rules({"metric": "rejected", "max": 0, "per": "file"}, USUAL_VOLUME)
    dqmap.clean(write("in.csv", orders(range(10))), "rules.yaml", "out")
    result = dqmap.clean(write("in.csv", sent), "rules.yaml", "out", mode="append")

    assert (result.passed, "--accept-history" in str(result.gates)) == (False, advises)


def test_verdicts_keep_the_order_of_their_gates():
    """An exported result finds a gate's verdict by its place."""
    rules({"metric": "rejected", "max": 0, "per": "file"}, {"metric": "rows", "min": 1})
    result = dqmap.check([write(f"{n}.csv", orders([n], [n])) for n in (1, 2)], "rules.yaml")

    assert [verdict.metric for verdict in result.gates] == ["rejected", "rows", "rejected"]


def test_drift_of_a_negative_mean_and_rejects_with_no_history():
    drift = {"metric": "mean(id)", "min": "80%", "max": "120%", "of": "history"}
    rules(drift, {"metric": "rejected", "max": "200%", "of": "history"})
    sent = [([-10, 0], [0]), ([-10], []), ([-11], []), ([-20], [])]
    results = [dqmap.clean(write("in.csv", orders(*one)), "rules.yaml", "out", mode="overwrite") for one in sent]
    assert [result.passed for result in results] == [False, True, True, False]
    assert [run.status for run in results[-1].history] == ["failed", "passed", "passed"]


def test_listing_showing_and_pruning_runs():
    rules(*ANY_REJECTS)
    pipeline()
    ids = []
    for day in (1, 2):
        arrive(f"{day}.csv", range(10 * day, 12 * day), bad=[10])
        ids.append(night().result.run_id)
    listed = cli_json("runs")
    assert [run["run_id"] for run in listed["runs"]] == ids[::-1]
    assert [run["records"]["clean"] for run in listed["trends"]["p.orders"]] == [1, 4]
    assert "▃█" in cli("runs").stdout
    assert "1 BAD_AMOUNT" in cli("runs", ids[0][:-2]).stdout
    Path(".dqmap/runs", ids[0]).rename(".dqmap/runs/2020" + ids[0][4:])
    assert "with its unit" in cli("runs", "--prune", "30", status=2).stderr
    assert cli_json("runs", "--prune", "30d") == {"pruned": 1}
    assert (night().message, len(night().result.history)) == ("nothing new", 3)


def test_landing_zone_output_and_work_folder_on_s3(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("KEY", SECRET_KEY)
    with s3_server(tmp_path_factory.mktemp("s3")) as port:

        def s3(key, secret=quote(SECRET_KEY, safe="")):  # noqa: B008
            return (
                f"s3://{ACCESS_KEY}:{secret}@lake/{key}?endpoint_override=127.0.0.1:{port}&scheme=http&region=us-east-1"
            )

        rules(*ANY_REJECTS, USUAL_VOLUME)
        mart = {"needs": "orders", "sql": {"query": "from orders", "output": "mart", "mode": "overwrite"}}
        pipeline({"mart": mart}, input=s3("landing/*.csv", "${env.KEY}"), output=s3("out", "${env.KEY}"))
        Location.of(s3("landing/a.csv")).write(orders([1, 2], bad=[2]).encode())
        with monkeypatch.context() as patch:
            patch.setattr("dqmap.jobs.pending.apply", lambda *_: sys.exit())
            with pytest.raises(SystemExit):
                night(work_dir=s3("work"))
        assert (night(work_dir=s3("work")).message, loaded("mart")) == ("nothing new", [1])

        Location.of(s3("landing/b.csv")).write(orders([1, 3]).encode())
        step = night(work_dir=s3("work"))
        assert (step.result.gates[1].status, step.result.counters["DUPLICATE"]) == ("passed", 1)

        rules(columns=COLUMNS | {"amount": {"type": "int", "repair": [{"extract": r"(\d+)"}]}})
        first = step.result.history[0].run_id
        with pytest.raises(dqmap.UsageError, match="with -o"):
            dqmap.replay(first, work_dir=s3("work"))
        dqmap.replay(first, output=s3("out"), work_dir=s3("work"))
        night(work_dir=s3("work"))
        assert loaded("mart") == [1, 2, 3]
        work = Location.of(s3("work"))
        stored = [(work / name).read() for name in work.entries(recursive=True) if name.endswith(".json")]
        assert stored and b"test-secret" not in b"".join(stored)


@pytest.mark.parametrize(
    ("check", "secret", "resumed"), [("true", "a", 1), ("true", "b", 0), ("now() > '2001-01-01'", "a", 0)]
)
def test_resuming_mixes_no_secrets_or_clocks(check, secret, resumed, monkeypatch):
    rules(columns={"id": {"mask": "hash"}, "amount": {"type": "int"}}, checks={"ODD": f"amount > 0 and {check}"})
    options = {"split_size": 14, "workers": 1, "resume": True}

    def interrupt(done, total):
        if list(Path(".dqmap/scratch").glob("*/done-*/*")):
            raise KeyboardInterrupt

    monkeypatch.setenv("DQMAP_SECRET", "a")
    with pytest.raises(KeyboardInterrupt):
        dqmap.clean(write("in.csv", orders(range(9))), "rules.yaml", "out", progress=interrupt, **options)
    monkeypatch.setenv("DQMAP_SECRET", secret)
    assert dqmap.clean("in.csv", "rules.yaml", "out", **options).runtime.get("resumed_tasks", 0) == resumed
