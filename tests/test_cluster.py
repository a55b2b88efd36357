"""A real two-worker Dask cluster and a real S3 server."""

import json
import os
import subprocess
from pathlib import Path
from urllib.parse import quote

import pyarrow.parquet as pq
import pytest
from servers import ACCESS_KEY, SECRET_KEY, dask_cluster, free_ports, s3_server
from support import ANY_REJECTS, DQMAP, ROOT, cli, cli_json, rows, wait_for, write
from test_faults import COUNTERS, FAULTY, ROWS, arguments, fault, has_ended

import dqmap
from dqmap import storage
from dqmap.runtime import cluster as cluster_module
from dqmap.runtime import journal
from dqmap.storage import Location

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
pytestmark = pytest.mark.xdist_group("cluster")

RULES = {
    "columns": {"id": {"type": "int", "unique": True}, "note": {}},
    "gates": [*ANY_REJECTS, {"metric": "median(id)", "min": 0}, {"metric": "distinct(note)", "min": 0}],
}
DIRTY = "id,note\n" + "".join(f'{n * 7 % 500},"a\n{n % 9}"\n' if n % 50 else f'x,"{n}\n' for n in range(600))


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    with dask_cluster(tmp_path_factory.mktemp("dask")) as cluster:
        yield cluster


@pytest.fixture
def address(dask):
    dask.wait_for_workers(2)
    return dask.scheduler_address


@pytest.fixture(scope="module")
def s3_port(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as port:
        yield port


@pytest.fixture
def s3(s3_port, tmp_path):
    def uri(key, secret=SECRET_KEY):
        settings = f"endpoint_override=127.0.0.1:{s3_port}&scheme=http&region=us-east-1"
        return f"s3://{ACCESS_KEY}:{quote(secret, safe='')}@lake/{tmp_path.name}/{key}?{settings}"

    return uri


def stored_rows(uri):
    folder = Location.of(uri)
    parts = [name for name in folder.entries() if name != "_SUCCESS"]
    return [row for name in parts for row in pq.ParquetFile((folder / name).open()).read().to_pylist()]


def test_s3_to_s3_on_the_cluster_equals_a_local_run(address, s3):
    local = dqmap.clean(write("in.csv", DIRTY), RULES, "out")
    Location.of(s3("landing/in.csv")).write(DIRTY.encode())
    write("rules.yaml", json.dumps(RULES))
    options = ["--cluster", address, "--work-dir", s3("work"), "--split-size", 1500, "--rejects", "rejects.parquet"]
    summary = cli_json("clean", s3("landing/*.csv"), "-r", "rules.yaml", "-o", s3("out"), *options)

    assert (stored_rows(s3("out")), summary["counters"]) == (rows(), local.counters)
    assert (summary["gates"], local.counters["DUPLICATE"]) == (local.to_dict()["gates"], 98)
    columns = ["line", "offset", "reason", "raw"]
    assert pq.read_table("rejects.parquet").select(columns) == local.rejects.select(columns)
    assert "_SUCCESS" in Location.of(s3("out")).entries()
    work = Location.of(s3("work"))
    kept = [name for name, info in work.entries(recursive=True).items() if info.is_file]
    assert not [name for name in kept if name.startswith("scratch")]
    written = b"".join((work / name).read() for name in kept) + Path("rejects.parquet").read_bytes()
    assert b"test-secret" not in written + json.dumps(summary).encode()


def test_a_python_mapper_and_its_cache_are_shipped(address, s3):
    source = (ROOT / "examples" / "canteen.py").read_text()
    Location.of(s3("in.csv")).write(b"order_id,item,amount\n1,chai,15\n2,chai,16\n")
    options = {"cache": [write("menu.csv", "item,price\nchai,15\n")], "cluster": address, "work_dir": s3("work")}
    result = dqmap.map(write("mine.py", source) + ":PriceCheck", s3("in.csv"), s3("out"), **options)

    assert [row["order_id"] for row in stored_rows(s3("out")) + stored_rows(s3("out.outputs/disputed"))] == ["1", "2"]
    assert list(Location.of(s3(f"work/runs/{result.run_id}/logs")).entries()) == ["map-00000-1.log"]


@pytest.mark.parametrize("mode", ["overwrite", "append"])
def test_a_commit_that_breaks_off_is_undone(s3, mode, monkeypatch):
    rules, copy = {"columns": {"id": {"type": "int"}}}, journal._copy
    dqmap.clean(write("in.csv", "id\n1\n2\n"), rules, s3("out"), split_size=4)

    def copy_only_the_first(part, folder, name, attempt):
        if "00001" in name:
            raise OSError("the network is down")
        copy(part, folder, name, attempt)

    with monkeypatch.context() as patch, pytest.raises(dqmap.RunError, match="the network is down"):
        patch.setattr(journal, "_copy", copy_only_the_first)
        dqmap.clean(write("in.csv", "id\n7\n8\n"), rules, s3("out"), split_size=4, mode=mode)
    assert (stored_rows(s3("out")), "_SUCCESS" in Location.of(s3("out")).entries()) == ([{"id": 1}, {"id": 2}], True)

    dqmap.clean("in.csv", rules, s3("out"), split_size=4, mode=mode)
    assert sorted(row["id"] for row in stored_rows(s3("out"))) == ([1, 2, 7, 8] if mode == "append" else [7, 8])


def test_an_overwrite_leaves_no_folder_of_the_old_parts(s3):
    rules = {"columns": {"id": "int", "a": {}, "b": {}}, "output": {"partition_by": ["a", "b"]}}
    for row in ("1,x,x\n2,y,x\n", "3,y,y\n"):
        dqmap.clean(write("in.csv", "id,a,b\n" + row), rules, s3("out"), mode="overwrite")

    *names, _ = Location.of(s3("out")).entries(recursive=True)
    assert names == ["_SUCCESS", "a=y", "a=y/b=y"]


def test_a_check_step_keeps_its_rejects_in_a_work_folder_on_a_store(s3):
    write("in.csv", "id\n1\n2,3\n")
    pipeline = write("p.yaml", "steps: {look: {check: {input: in.csv}}}")
    step = dqmap.run(pipeline, work_dir=s3("work"), rejects="rejects.csv").steps["look"]

    assert (step.message, step.result.rejects["raw"].to_pylist()) == ("", ["2,3"])


def test_an_object_too_large_for_one_copy_is_streamed(s3, monkeypatch):
    monkeypatch.setattr(storage, "_LARGEST_COPY", 10)
    result = dqmap.clean(write("in.csv", "id,note\n1,\nx\n"), RULES, s3("out"), work_dir=s3("work"))

    assert (stored_rows(s3("out")), result.rejects["raw"].to_pylist()) == ([{"id": 1, "note": None}], ["x"])


def test_no_message_holds_credentials(s3):
    wrong = cli("check", s3("in.csv", secret="wrong-secret"), status=3)
    missing = cli("check", s3("missing.csv"), status=2)
    malformed = cli("check", s3("in.csv") + "&colour=blue", status=2)

    assert "s3://lake/" in missing.stderr
    assert not any(word in wrong.output + missing.output + malformed.output for word in ("-secret", ACCESS_KEY))


@pytest.mark.parametrize("kind", ["exception", "crash", "kill_parent"])
def test_faults_on_the_cluster(address, kind):
    """A Mapper's parent process is the Dask worker."""
    result = dqmap.map(FAULTY, "in.csv", "out", params=fault(kind), split_size=1000, cluster=address)

    assert (rows(), result.counters, len(Path("marks").read_text().split())) == (ROWS, COUNTERS, 2)


def test_a_straggler_gets_a_twin_and_is_stopped_once_that_wins(address, monkeypatch):
    close = cluster_module.Cluster.close

    def close_once_it_has_stopped(cluster):
        try:
            wait_for(lambda: has_ended(int(Path("marks").read_text().split()[0])), 10)
        finally:
            close(cluster)

    monkeypatch.setattr(cluster_module.Cluster, "close", close_once_it_has_stopped)
    result = dqmap.map(FAULTY, "in.csv", "out", params=fault("hang"), split_size=1000, cluster=address)

    assert (rows(), result.counters, result.runtime["speculative_attempts"] > 0) == (ROWS, COUNTERS, True)


def test_storage_that_workers_cannot_reach_is_found_first(address):
    """/proc/self is another folder for each process, as a driver's own disk is for other machines."""
    with Path(write("in.csv", DIRTY)).open() as file:
        descriptor = os.dup2(file.fileno(), 900)
    try:
        with pytest.raises(dqmap.RunError, match="cannot reach the input"):
            dqmap.check(f"/proc/self/fd/{descriptor}", cluster=address)
    finally:
        os.close(descriptor)
    with pytest.raises(dqmap.RunError, match="cannot reach the work folder"):
        dqmap.check("in.csv", cluster=address, work_dir="/proc/self/cwd/work")


def test_no_scheduler(monkeypatch):
    monkeypatch.setattr(cluster_module, "_CONNECT_SECONDS", 0.2)
    with pytest.raises(dqmap.RunError, match="no Dask scheduler answers"):
        dqmap.check(write("in.csv", DIRTY), cluster=f"127.0.0.1:{free_ports(1)[0]}")


@pytest.mark.parametrize("lost", ["scheduler", "workers"])
def test_a_cluster_that_goes_away_breaks_the_run(lost, tmp_path):
    with dask_cluster(tmp_path / "dask") as cluster:
        command = [*arguments(fault("hang", times=9)), "--cluster", cluster.scheduler_address, "--task-timeout", "4"]
        with subprocess.Popen([*DQMAP, *command], stderr=subprocess.PIPE, text=True) as driver:
            try:
                wait_for(Path("marks").exists)
                cluster.scale(0) if lost == "workers" else cluster.sync(cluster.scheduler.close)
                said = driver.communicate(timeout=60)[1]
            finally:
                driver.kill()

    assert (driver.returncode, Path("out").exists(), "Traceback" in said) == (3, False, False), said
    assert "dqmap: the Dask cluster at tcp://127.0.0.1" in said
