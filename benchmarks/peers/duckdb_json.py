"""rules/orders.yaml over JSON as a DuckDB script: duckdb_json.py FILE parquet|jsonl [NESTED_COLUMN...].

A broken line becomes a row of nulls, so it is counted, but its text and line number are lost. Undeclared keys must be
named in advance.
"""

import json
import sys
from pathlib import Path

import duckdb

source, format, *extras = sys.argv[1:]
db = duckdb.connect()
db.execute("set enable_progress_bar = false")
columns = {"order_id": "bigint", "item": "varchar", "amount": "bigint"} | dict.fromkeys(extras, "json")
layout = "newline_delimited" if source.endswith(".jsonl") else "array"
db.execute(
    f"""
    create temp table judged as
    select * replace (lower(trim(item)) as item),
           case when order_id is null then 'BAD_ORDER_ID'
                when item is null or trim(item) = '' then 'BAD_ITEM'
                when amount is null or amount <= 0 then 'BAD_AMOUNT' end as reason
    from read_json($1, format = '{layout}', columns = {columns}, ignore_errors = true)
    """,
    [source],
)
Path("out").mkdir()
[(clean,)] = db.execute(
    f"copy (select * exclude reason from judged where reason is null) to 'out/0.{format}'"
).fetchall()
[(rejected,)] = db.execute("copy (from judged where reason is not null) to 'failed.parquet'").fetchall()
print(json.dumps({"clean": clean, "rejected": rejected}))
