"""jobs/sales.yaml over any format as a DuckDB script: duckdb_formats.py FILE|FOLDER parquet|csv [WIDTH...]."""

import bz2
import json
import os
import shutil
import sys
import threading
import zipfile
from itertools import accumulate
from pathlib import Path

import duckdb

source, format, widths = Path(sys.argv[1]), sys.argv[2], list(map(int, sys.argv[3:]))
db = duckdb.connect()
db.execute("set enable_progress_bar = false")
types = dict.fromkeys(["txn_id", "day", "customer", "email", "sku", "qty", "price", "note"], "varchar")
types |= {"txn_id": "bigint", "day": "date", "qty": "bigint", "price": "decimal(18, 2)"}


def delimited(path, columns=types):
    return f"from read_csv('{path}', header = true, auto_detect = false, store_rejects = true, columns = {columns})"


def piped(content):
    def feed():
        with os.fdopen(inlet, "wb") as pipe:
            shutil.copyfileobj(content, pipe, 1 << 20)

    outlet, inlet = os.pipe()
    threading.Thread(target=feed, daemon=True).start()
    return delimited(f"/dev/fd/{outlet}")


def cast(values):
    return "select " + ", ".join(
        f"try_cast({v} as {types[name]}) as {name}" for name, v in zip(types, values, strict=True)
    )


if source.is_dir():
    rows = delimited(source / "*.csv")
elif source.suffix == ".csv":
    with source.open() as lines:
        rows = delimited(source, types | dict.fromkeys(lines.readline().strip().split(",")[len(types) :], "varchar"))
elif source.suffix == ".bz2":
    rows = piped(bz2.BZ2File(source))
elif source.suffix == ".zip":
    archive = zipfile.ZipFile(source)
    rows = piped(archive.open(archive.namelist()[0]))
elif source.suffix == ".parquet":
    rows = f"from '{source}'"
elif source.suffix == ".xlsx":
    import pyarrow as pa
    from python_calamine import CalamineWorkbook

    header, *cells = CalamineWorkbook.from_path(source).get_sheet_by_index(0, load_merged_cells=False).to_python()
    db.register("sheet", pa.table(list(zip(*cells, strict=True)), header))
    rows = cast(types) + " from sheet"
elif widths:
    fields = (
        f"trim(substr(line, {start}, {width}))" for start, width in zip(accumulate([1, *widths]), widths, strict=False)
    )
    rows = f"{cast(fields)} from read_csv('{source}', auto_detect = false, columns = {{'line': 'varchar'}})"
else:
    rows = delimited(source)

db.execute(
    rf"""
    create temp table judged as
    select * replace (trim(customer) as customer),
           case when txn_id is null then 'BAD_TXN_ID'
                when day is null then 'BAD_DAY'
                when email is null then 'BAD_EMAIL'
                when not regexp_full_match(sku, 'SKU-\d{{5}}') then 'BAD_SKU'
                when qty is null or qty < 1 then 'BAD_QTY'
                when price is null or price <= 0 then 'BAD_PRICE' end as reason
    from ({rows})
    """
)
Path("out").mkdir()
[(clean,)] = db.execute(
    f"copy (select * exclude reason from judged where reason is null) to 'out/0.{format}'"
).fetchall()
[(rejected,)] = db.execute("copy (from judged where reason is not null) to 'failed.parquet'").fetchall()
print(json.dumps({"clean": clean, "rejected": rejected}))
