"""rules/orders.yaml in dataframely: dataframely_orders.py FILE. It reads through Polars, and shares its fault."""

import json
import sys
from pathlib import Path

import dataframely as dy
import polars as pl


class Order(dy.Schema):
    order_id = dy.Int64(nullable=False)
    item = dy.String(nullable=False, min_length=1)
    amount = dy.Int64(nullable=False, min_exclusive=0)


rows = pl.scan_csv(sys.argv[1], infer_schema=False, truncate_ragged_lines=True)
rows = rows.filter(pl.col("order_id") != "order_id").with_columns(pl.col("item").str.strip_chars().str.to_lowercase())
good, failure = Order.filter(rows.collect(), cast=True)
Path("out").mkdir()
good.write_parquet("out/0.parquet", compression="snappy")
failure.invalid().write_parquet("failed.parquet")
print(json.dumps({"clean": len(good), "rejected": len(failure)}))
