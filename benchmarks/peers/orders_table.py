"""Checks an Arrow table and collects its rejects: orders_table.py dqmap|DuckDB FILE.arrow RULES.

The table is mapped, not read, so the peak memory of both programs includes it.
"""

import json
import sys

import pyarrow as pa

program, source, rules = sys.argv[1:]
orders = pa.ipc.open_file(pa.memory_map(source)).read_all()

if program == "dqmap":
    import dqmap

    rejects = dqmap.check(orders, rules).rejects
else:
    import duckdb

    rejects = duckdb.sql("""
        select *, case when order_id is null then 'BAD_ORDER_ID'
                       when item is null or lower(trim(item)) = '' then 'BAD_ITEM'
                       when amount is null or amount <= 0 then 'BAD_AMOUNT' end as reason
        from orders where reason is not null
    """).to_arrow_table()
print(json.dumps({"clean": len(orders) - len(rejects), "rejected": len(rejects)}))
