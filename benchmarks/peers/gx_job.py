"""A job with Great Expectations: gx_job.py JOB FILE.

It only judges, so pandas reads, repairs and writes. Records with too many fields are dropped uncounted.
"""

import json
import os
import sys
from pathlib import Path

os.environ["GX_ANALYTICS_ENABLED"] = "false"

import great_expectations as gx
import pandas as pd

IPV4 = r"^((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)\.){3}(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)$"


def number(text):
    return pd.to_numeric(text, errors="coerce")


def between(column, low=None, high=None, **options):
    return gx.expectations.ExpectColumnValuesToBeBetween(column=column, min_value=low, max_value=high, **options)


def matches(column, regex):
    return gx.expectations.ExpectColumnValuesToMatchRegex(column=column, regex=regex)


def among(column, *values):
    return gx.expectations.ExpectColumnValuesToBeInSet(column=column, value_set=list(values))


def orders(rows):
    rows = rows[rows.order_id != "order_id"]
    rows = rows.assign(order_id=number(rows.order_id), item=rows["item"].str.strip().str.lower())
    return rows.assign(amount=number(rows.amount)), list(rows), [between("amount", 0, strict_min=True)]


def vendor(rows):
    rows = rows.assign(
        **{name: number(rows[name]) for name in ("txn_id", "qty", "price")},
        **{name: rows[name].str.strip().str.lower() for name in ("email", "status")},
        ts=pd.to_datetime(rows.ts, format="%Y-%m-%d %H:%M:%S", errors="coerce"),
        ship_date=pd.to_datetime(rows.ship_date, format="%d/%m/%Y", errors="coerce"),
        customer=rows.customer.str.strip(),
        country=rows.country.str.strip().str.upper(),
        phone=rows.phone.str[:2] + "******" + rows.phone.str[-2:],
    )
    checks = [
        matches("email", r"^[^@\s]+@[^@\s]+\.[a-z]{2,}$"),
        among("country", "IN", "US", "DE", "GB", "NA", "FR", "BR"),
        matches("sku", r"^SKU-\d{5}$"),
        between("qty", 1),
        between("price", 0, strict_min=True),
        among("status", "paid", "refunded", "pending"),
    ]
    return rows, ["txn_id", "ts", "ship_date", "qty", "price"], checks


def meters(rows):
    rows = rows.assign(
        **{name: number(rows[name].str.replace(",", ".")) for name in ("kwh", "volts")},
        read_at=pd.to_datetime(rows.read_at, format="%d.%m.%Y %H:%M", errors="coerce"),
        quality=rows.quality.str.strip().str.upper(),
        estimated=rows.estimated == "true",
    )
    checks = [matches("meter", r"^DE\d{8}$"), between("kwh", 0), between("volts", 207, 253)]
    return rows, ["meter", "read_at", "kwh"], [*checks, among("quality", *"WEV"), among("tariff", "HT", "NT")]


def clicks(rows):
    rows = rows.assign(
        **{name: number(rows[name]) for name in ("status", "bytes")},
        at=pd.to_datetime(number(rows["at"]), unit="ms"),
        method=rows.method.str.upper(),
    )
    checks = [
        matches("event_id", r"^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$"),
        matches("ip", IPV4),
        among("method", "GET", "POST"),
        matches("url", r"^https://shop\.example\.com/\S*$"),
        gx.expectations.ExpectColumnValueLengthsToBeBetween(column="url", max_value=2000),
        between("status", 100, 599),
        between("bytes", 0),
    ]
    return rows, ["event_id", "at", "agent"], checks


job, source = sys.argv[1:]
reading = {"sep": ";" if job == "meters" else ",", "keep_default_na": False, "na_values": [""], "on_bad_lines": "skip"}
frame, required, checks = globals()[job](pd.read_csv(source, dtype="string", **reading))
context = gx.get_context(mode="ephemeral")
context.variables.progress_bars = {"globally": False}
asset = context.data_sources.add_pandas("pandas").add_dataframe_asset(job)
batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame})
expectations = [*(gx.expectations.ExpectColumnValuesToNotBeNull(column=name) for name in required), *checks]
results = batch.validate(gx.ExpectationSuite(job, expectations), result_format="COMPLETE").results
is_bad = frame.index.isin([row for result in results for row in result.result["unexpected_index_list"]])
Path("out").mkdir()
frame[~is_bad].to_parquet("out/0.parquet", index=False)
frame[is_bad].to_parquet("failed.parquet")
print(json.dumps({"clean": int((~is_bad).sum()), "rejected": int(is_bad.sum())}))
