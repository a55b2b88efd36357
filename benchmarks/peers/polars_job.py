"""A job as a streaming Polars script: polars_job.py JOB FILE.

Polars cannot set aside a record with the wrong number of fields: it pads short ones and cuts long ones.
"""

import json
import sys
from pathlib import Path

import polars as pl
from polars import col

IPV4 = r"^((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)\.){3}(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)$"


def tidy(name):
    return col(name).str.strip_chars()


def orders():
    changes = [col("order_id", "amount").cast(pl.Int64, strict=False), tidy("item").str.to_lowercase()]
    return {}, changes, ["order_id", "item", "amount"], [col("amount") > 0]


def vendor():
    phone = col("phone").str
    changes = [
        col("txn_id", "qty").cast(pl.Int64, strict=False),
        col("ts").str.to_datetime("%Y-%m-%d %H:%M:%S", strict=False),
        col("ship_date").str.to_date("%d/%m/%Y", strict=False),
        col("price").cast(pl.Decimal(18, 2), strict=False),
        tidy("customer"),
        tidy("email").str.to_lowercase(),
        tidy("status").str.to_lowercase(),
        tidy("country").str.to_uppercase(),
        phone.head(2).str.pad_end(phone.len_chars() - 2, "*") + phone.tail(2),
    ]
    checks = [
        col("email").str.contains(r"^[^@\s]+@[^@\s]+\.[a-z]{2,}$"),
        col("country").is_in(["IN", "US", "DE", "GB", "NA", "FR", "BR"]),
        col("sku").str.contains(r"^SKU-\d{5}$"),
        col("qty") >= 1,
        col("price") > 0,
        col("status").is_in(["paid", "refunded", "pending"]),
    ]
    return {}, changes, ["txn_id", "ts", "ship_date", "qty", "price"], checks


def meters():
    changes = [
        col("read_at").str.to_datetime("%d.%m.%Y %H:%M", strict=False),
        col("kwh").str.replace(",", ".", literal=True).cast(pl.Decimal(18, 3), strict=False),
        col("volts").str.replace(",", ".", literal=True).cast(pl.Float64, strict=False),
        tidy("quality").str.to_uppercase(),
        col("estimated") == "true",
    ]
    checks = [
        col("meter").str.contains(r"^DE\d{8}$"),
        col("kwh") >= 0,
        col("volts").is_between(207, 253),
        col("quality").is_in(["W", "E", "V"]),
        col("tariff").is_in(["HT", "NT"]),
    ]
    return {"separator": ";"}, changes, ["meter", "read_at", "kwh"], checks


def clicks():
    changes = [
        col("at").cast(pl.Int64, strict=False).cast(pl.Datetime("ms")),
        col("status", "bytes").cast(pl.Int64, strict=False),
        col("method").str.to_uppercase(),
    ]
    checks = [
        col("event_id").str.contains(r"^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$"),
        col("ip").str.contains(IPV4),
        col("method").is_in(["GET", "POST"]),
        col("url").str.contains(r"^https://shop\.example\.com/\S*$") & (col("url").str.len_chars() <= 2000),
        col("status").is_between(100, 599),
        col("bytes") >= 0,
    ]
    return {}, changes, ["event_id", "at", "agent"], checks


job, source = sys.argv[1:]
options, changes, required, checks = globals()[job]()
rows = pl.scan_csv(source, infer_schema=False, truncate_ragged_lines=True, **options)
first = rows.collect_schema().names()[0]
is_good = pl.all_horizontal(col(required).is_not_null(), *(check.fill_null(True) for check in checks))
judged = rows.filter(col(first) != first).with_columns(changes).with_columns(good=is_good)
Path("out").mkdir()
files = {"clean": "out/0.parquet", "rejected": "failed.parquet"}
pl.collect_all(
    [
        judged.filter("good").drop("good").sink_parquet(files["clean"], compression="snappy", lazy=True),
        judged.filter(~col("good")).sink_parquet(files["rejected"], lazy=True),
    ],
    engine="streaming",
)
print(json.dumps({name: pl.scan_parquet(file).select(pl.len()).collect().item() for name, file in files.items()}))
