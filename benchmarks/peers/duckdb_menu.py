"""The rules of cells/lookups.py as a DuckDB script: duckdb_menu.py ORDERS MENU."""

import json
import sys
from pathlib import Path

import duckdb

db = duckdb.connect()
db.execute("set enable_progress_bar = false")
JUDGED = """
    with orders as (
        select order_id, lower(trim(item)) as item, amount
        from read_csv($1, header = true, auto_detect = false, store_rejects = true,
                      columns = {'order_id': 'bigint', 'item': 'varchar', 'amount': 'bigint'})
    )
    select order_id, item, amount, price, amount * 0.05 as tax,
           case when order_id is null then 'BAD_ORDER_ID'
                when amount is null or amount <= 0 then 'BAD_AMOUNT'
                when price is null then 'BAD_ITEM'
                when amount <> price then 'WRONG_PRICE'
                when order_id % 10000 = 0 then 'TEST_ORDER' end as reason
    from orders left join read_csv($2) using (item)
"""
UNREAD = "select distinct line, csv_line from reject_errors where trim(csv_line, chr(10)) <> 'order_id,item,amount'"

Path("out").mkdir()
db.execute(f"create temp table judged as {JUDGED}", sys.argv[1:])
[(clean,)] = db.execute("copy (select * exclude reason from judged where reason is null) to 'out/0.parquet'").fetchall()
[(failed,)] = db.execute("copy (from judged where reason is not null) to 'failed.parquet'").fetchall()
[(unread,)] = db.execute(f"copy ({UNREAD}) to 'unread.parquet'").fetchall()
print(json.dumps({"clean": clean, "rejected": failed + unread}))
