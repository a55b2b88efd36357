"""A job as a DuckDB script: duckdb_job.py JOB clean|check FILE, with its query in jobs/JOB.sql.

One pass. The reader's own casts and `store_rejects` catch broken records and bad values; the rest are found in SQL.
"""

import json
import sys
from pathlib import Path

import duckdb

job, command, source = sys.argv[1:]
db = duckdb.connect()
db.execute("set enable_progress_bar = false")
judged = (Path(__file__).parents[1] / "jobs" / f"{job}.sql").read_text()
with Path(source).open() as lines:
    header = lines.readline().strip()
unread = f"select distinct line, csv_line from reject_errors where trim(csv_line, chr(10)) <> '{header}'"


def count(query, *parameters):
    return db.execute(query, parameters).fetchone()[0]


if command == "check":
    reasons = dict(db.execute(f"select reason, count(*) from ({judged}) group by reason", [source]).fetchall())
    clean, failed = reasons.pop(None, 0), sum(reasons.values()) + count(f"select count(*) from ({unread})")
else:
    Path("out").mkdir()
    db.execute(f"create temp table judged as {judged}", [source])
    clean = count("copy (select * exclude reason from judged where reason is null) to 'out/0.parquet'")
    failed = count("copy (from judged where reason is not null) to 'failed.parquet'")
    failed += count(f"copy ({unread}) to 'unread.parquet'")
print(json.dumps({"clean": clean, "rejected": failed}))
