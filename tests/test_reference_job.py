"""The figures of the Hadoop job that dqmap is modelled on."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import ORDERS_RULES, ROOT, cli, cli_json, parts, write

import dqmap

COUNTERS = {"GOOD": 300_059, "HEADER": 42, "WRONG_FIELDS": 94, "BAD_AMOUNT": 107}
PART_SIZES = [2_094_939, 2_095_388, 502_829]


def test_counters_splits_and_parts(lab):
    rules = write("rules.yaml", ORDERS_RULES.read_text() + "output: {format: csv, header: false}\n")
    summary = cli_json("clean", lab, "-r", rules, "-o", "out", "--split-size", "2MiB")

    assert summary["records"] == {"read": 300_302, "clean": 300_059, "rejected": 201, "skipped": 42, "repaired": 59}
    assert summary["counters"] == COUNTERS
    assert summary["failures"] == {"amount.type": 46, "amount.gt": 61}
    assert summary["repairs"] == {"item.trim": 59, "item.lower": 59}
    assert [split["read"] for split in summary["splits"]] == [137_786, 131_050, 31_466]
    assert [part.stat().st_size for part in parts()] == PART_SIZES
    assert sum(part.read_text().count("vada pav,20") for part in parts()) == 50_045
    names = [f"part-m-0000{index}-{summary['run_id']}.csv" for index in range(3)]
    assert sorted(path.name for path in Path("out").iterdir()) == ["_SUCCESS", *names]


@pytest.mark.parametrize(("limit", "status"), [("0.01%", "failed"), ("0.1%", "passed")])
def test_the_gate_decides(lab, limit, status):
    rules = write("rules.yaml", ORDERS_RULES.read_text().replace("max: 0.1%", f"max: {limit}"))
    result = dqmap.clean(lab, rules, "out")

    assert (result.status, Path("out").exists()) == (status, status == "passed")
    record = json.loads(Path(".dqmap/runs", result.run_id, "run.json").read_text())
    assert (record["format_version"], record["status"], record["counters"]) == (1, status, COUNTERS)
    assert len(result.rejects) == 201


def test_parts_hold_plain_types_and_no_rejected_value(lab):
    dqmap.clean(lab, ORDERS_RULES, "out")

    assert pq.read_schema(parts()[0]) == pa.schema({"order_id": pa.int64(), "item": pa.string(), "amount": pa.int64()})
    stored = pq.read_table(parts()[0], read_dictionary=["item"])["item"].chunk(0).dictionary
    assert sorted(stored.to_pylist()) == ["chai", "dosa", "idli", "poha", "samosa", "vada pav"]


def test_rejects_point_at_their_lines(lab):
    cli("check", lab, "-r", ORDERS_RULES, "--rejects", "rejects.parquet", "--split-size", "300kB")

    data, rejects = lab.read_bytes(), pq.read_table("rejects.parquet").to_pylist()
    lines = data.decode().split("\n")
    assert [lines[reject["line"] - 1] for reject in rejects] == [reject["raw"] for reject in rejects]
    assert all(data.startswith(reject["raw"].encode(), reject["offset"]) for reject in rejects)
    assert len(rejects) == 201
    assert [path.name for path in Path().iterdir()] == ["rejects.parquet"]
    assert Path("rejects.parquet").stat().st_mode & 0o777 == 0o600


def test_the_per_record_mapper_agrees(lab):
    options = ["--input-format", "text", "--split-size", "2MiB", "--format", "csv", "--no-header"]
    summary = cli_json("map", f"{ROOT}/examples/canteen.py:Cleaner", lab, "-o", "by_hand", *options)
    rules = write("rules.yaml", ORDERS_RULES.read_text() + "output: {format: csv, header: false}\n")
    dqmap.clean(lab, rules, "out", split_size="2MiB")

    assert summary["counters"] == COUNTERS
    assert [part.read_bytes() for part in parts("by_hand")] == [part.read_bytes() for part in parts()]
    logs = [log.read_text() for log in Path(".dqmap/runs", summary["run_id"], "logs").iterdir()]
    assert [(log.count("setup"), log.count("cleanup")) for log in logs] == [(1, 1)] * 3
