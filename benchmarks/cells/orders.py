"""Four jobs from four trades, each against the peers; and the main one at other sizes and shares of bad rows."""

import sys
from functools import partial

import workloads
from harness import HERE, RULES, SCALE, Cell, dqmap, generated, peer

ROWS = {"orders": 27_000_000, "vendor": 3_000_000, "meters": 7_000_000, "clicks": 1_600_000}
RAGGED = "Polars, and so dataframely, passes rows with too many fields as good; pandas drops them uncounted."


def source_of(job):
    return generated(f"{job}.csv", getattr(workloads, job), int(ROWS[job] * SCALE))


def orders():
    return source_of("orders")


def spoiled(path, source, every):
    """Spoils each n-th row's amount, and gives some of those rows a fourth field."""
    with source.open("rb") as rows, path.open("wb") as out:
        out.write(rows.readline())
        while block := [row for row in rows.readlines(1 << 24) if not row.startswith(b"order_id")]:
            block[::every] = [row[:-1] + (b",x\n" if row.endswith(b"30\n") else b"x\n") for row in block[::every]]
            out.writelines(block)


def against_duckdb(job, command, source=None):
    source = source or source_of(job)
    rules = (RULES if job == "orders" else HERE / "jobs") / f"{job}.yaml"
    return {
        "dqmap": dqmap(command, source, "-r", rules, *(["-o", "out"] if command == "clean" else [])),
        "DuckDB": peer("duckdb_job.py", job, command, source),
    }


def against_all(job):
    others = {"Polars": peer("polars_job.py", job, source_of(job)), "no rules": peer("arrow_floor.py", source_of(job))}
    return against_duckdb(job, "clean") | others


def against_frameworks():
    frameworks = {"dataframely": "dataframely_orders.py", "Great Expectations": "gx_orders.py"}
    ours = against_duckdb("orders", "clean")["dqmap"]
    return {"dqmap": ours} | {name: peer(script, orders()) for name, script in frameworks.items()}


def with_bad_rows(percent):
    source = generated(f"orders_{percent}_percent_bad.csv", spoiled, orders(), 100 // percent)
    programs = against_duckdb("orders", "clean", source)
    return programs if percent < 100 else {"dqmap": programs["dqmap"]}  # DuckDB holds every reject in memory


def ten_lines():
    check = against_duckdb("orders", "check", generated("ten_lines.csv", workloads.lab, 9))
    imports = "import pyarrow.csv, pyarrow.compute; print('{}')"
    return {"importing pyarrow": [sys.executable, "-c", imports], **check}


CELLS = [
    *(Cell(f"{job}-clean", partial(against_all, job), RAGGED * (job == "orders")) for job in ROWS),
    *(Cell(f"{job}-check", partial(against_duckdb, job, "check")) for job in ROWS),
    Cell("orders-frameworks", against_frameworks, RAGGED),
    *(Cell(f"orders-{percent}%-bad", partial(with_bad_rows, percent)) for percent in (5, 100)),
    Cell("orders-5MB", lambda: against_duckdb("orders", "clean", generated("lab.csv", workloads.lab))),
    Cell("ten-lines", ten_lines),
]
