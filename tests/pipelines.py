"""What the tests of pipelines share: a landing zone, and a step that loads it."""

from pathlib import Path

import pyarrow.parquet as pq
import yaml
from support import rows, write

import dqmap

COLUMNS = {"id": {"type": "int", "unique": True}, "amount": {"type": "int", "gt": 0}}
LOAD = {"input": "landing/*", "rules": "rules.yaml", "output": "out", "incremental": True, "settle": 0}


def rules(*gates, columns=COLUMNS, **more):
    return write("rules.yaml", yaml.safe_dump({"columns": columns, "gates": list(gates), **more}, sort_keys=False))


def pipeline(steps=None, top=None, **load):
    """A step `orders` that loads the landing zone, and then `steps`."""
    Path("landing").mkdir(exist_ok=True)
    if not Path("rules.yaml").exists():
        rules()
    every = {"orders": {"clean": LOAD | load}, **(steps or {})}
    return write("p.yaml", yaml.safe_dump({**(top or {}), "steps": every}, sort_keys=False).replace(" null\n", "\n"))


def orders(ids, bad=()):
    return "id,amount\n" + "".join(f"{id},{'Rs 5' if id in bad else 5}\n" for id in ids)


def arrive(name, ids, bad=()):
    write(f"landing/{name}", orders(ids, bad))


def night(**options):
    return dqmap.run("p.yaml", **options).steps["orders"]


def statuses(result):
    return {name: step.status for name, step in result.steps.items()}


def loaded(folder="out"):
    return sorted(row["id"] for row in rows(folder))


def quarantined(*runs):
    files = [file for run in runs or ["*"] for file in Path(".dqmap/runs").glob(f"{run}/quarantine/*")]
    return [row for file in sorted(files) for row in pq.read_table(file).to_pylist()]
