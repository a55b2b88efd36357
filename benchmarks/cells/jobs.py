"""Four jobs from four trades, each against the peers; and the main one at other sizes and shares of bad rows."""

import json
import sys
from functools import partial

import workloads
from harness import HERE, RULES, SCALE, Cell, dqmap, generated, peer

ROWS = {"orders": 27_000_000, "vendor": 3_000_000, "meters": 7_000_000, "clicks": 1_600_000}
PASSES_RAGGED = "Polars, and so dataframely, passes rows with too many fields as good."
DROPS_RAGGED = "pandas, which feeds Great Expectations, drops rows with too many fields uncounted."
MISCOUNTS = {  # by cell: the note, and the peers that it excuses
    "orders-clean": (PASSES_RAGGED, ("Polars",)),
    "orders-frameworks": (f"{PASSES_RAGGED} {DROPS_RAGGED}", ("dataframely", "Great Expectations")),
    "meters-frameworks": (DROPS_RAGGED, ("Great Expectations",)),
    "orders-5%-bad": ("With this many broken records, DuckDB's counts do not add up to the file's lines.", ("DuckDB",)),
}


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


def all_good(path, source):
    good = tuple(f",{dish}\n".encode() for dish in workloads.MENU)
    with source.open("rb") as rows, path.open("wb") as out:
        out.write(rows.readline())
        out.writelines(row for row in rows if row.endswith(good))


def rules_of(job):
    return (RULES if job == "orders" else HERE / "jobs") / f"{job}.yaml"


def against_duckdb(job, command, source=None, rules=None):
    source = source or source_of(job)
    return {
        "dqmap": dqmap(command, source, "-r", rules or rules_of(job), *(["-o", "out"] if command == "clean" else [])),
        "DuckDB": peer("duckdb_job.py", job, command, source),
    }


def against_all(job):
    others = {"Polars": peer("polars_job.py", job, source_of(job)), "no rules": peer("arrow_floor.py", source_of(job))}
    return against_duckdb(job, "clean") | others


def against_frameworks(job):
    ours = against_duckdb(job, "clean")["dqmap"]
    programs = {"dqmap": ours, "Great Expectations": peer("gx_job.py", job, source_of(job))}
    return programs | ({"dataframely": peer("dataframely_orders.py", orders())} if job == "orders" else {})


def with_bad_rows(percent):
    recipe = (spoiled, orders(), 100 // percent) if percent else (all_good, orders())
    source = generated(f"orders_{percent}_percent_bad.csv", *recipe)
    text = rules_of("orders").read_text().replace("max: 0.1%", "max: 100%")  # so that it publishes, as DuckDB does
    programs = against_duckdb("orders", "clean", source, generated("lenient.yaml", lambda path: path.write_text(text)))
    return programs if percent < 100 else {"dqmap": programs["dqmap"]}  # DuckDB holds every reject in memory


def other_interfaces():
    job = {"input": str(orders()), "rules": str(rules_of("orders"))}
    call = "import dqmap, json, sys; print(json.dumps(dqmap.clean(*sys.argv[1:], 'out').records))"
    pipeline = json.dumps({"params": {"zone": None}, "steps": {"orders": {"clean": job | {"output": "${zone}/out"}}}})
    run = 'exec "$0" -m dqmap run "$1" -D zone="$PWD" --work-dir work --json'
    return against_duckdb("orders", "clean") | {
        "dqmap.clean": [sys.executable, "-c", call, *job.values()],
        "dqmap run": ["sh", "-c", run, sys.executable, generated("run.yaml", lambda path: path.write_text(pipeline))],
    }


def ten_line_file():
    return generated("ten_lines.csv", workloads.lab, 9)


def ten_lines():
    check = against_duckdb("orders", "check", ten_line_file())
    imports = "import pyarrow.csv, pyarrow.compute; print('{}')"
    return {"importing pyarrow": [sys.executable, "-c", imports], **check}


PROGRAMS = {
    **{f"{job}-clean": partial(against_all, job) for job in ROWS},
    **{f"{job}-check": partial(against_duckdb, job, "check") for job in ROWS},
    **{f"{job}-frameworks": partial(against_frameworks, job) for job in ROWS},
    **{f"orders-{percent}%-bad": partial(with_bad_rows, percent) for percent in (0, 5, 100)},
    "orders-interfaces": other_interfaces,
    "orders-5MB": lambda: against_duckdb("orders", "clean", generated("lab.csv", workloads.lab)),
    "ten-lines": ten_lines,
}
CELLS = [Cell(name, programs, *MISCOUNTS.get(name, ())) for name, programs in PROGRAMS.items()]
