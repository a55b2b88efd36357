"""rules/orders.yaml as a DuckDB script: duckdb_orders.py clean|check FILE.

One pass. The reader's own casts and `store_rejects` catch broken records and bad numbers; the rest are found in SQL.
"""

import json
import sys
from pathlib import Path

import duckdb

command, source = sys.argv[1:]
db = duckdb.connect()
db.execute("set enable_progress_bar = false")
JUDGED = """
    select order_id, lower(trim(item)) as item, amount,
           case when order_id is null then 'BAD_ORDER_ID'
                when item is null or trim(item) = '' then 'BAD_ITEM'
                when amount is null or amount <= 0 then 'BAD_AMOUNT' end as reason
    from read_csv($1, header = true, auto_detect = false, store_rejects = true,
                  columns = {'order_id': 'bigint', 'item': 'varchar', 'amount': 'bigint'})
"""
UNREAD = "select distinct line, csv_line from reject_errors where trim(csv_line, chr(10)) <> 'order_id,item,amount'"

if command == "check":
    reasons = dict(db.execute(f"select reason, count(*) from ({JUDGED}) group by reason", [source]).fetchall())
    clean, failed = reasons.pop(None, 0), sum(reasons.values())
else:
    Path("out").mkdir()
    db.execute(f"create temp table judged as {JUDGED}", [source])
    [(clean,)] = db.execute(
        "copy (select * exclude reason from judged where reason is null) to 'out/0.parquet'"
    ).fetchall()
    [(failed,)] = db.execute("copy (from judged where reason is not null) to 'failed.parquet'").fetchall()
    db.execute(f"copy ({UNREAD}) to 'unread.parquet'")
[(unread,)] = db.execute(f"select count(*) from ({UNREAD})").fetchall()
print(json.dumps({"clean": clean, "rejected": failed + unread}))
