"""rules/orders.yaml with Great Expectations: gx_orders.py FILE.

It only judges, so pandas reads, repairs and writes. Records with too many fields are dropped uncounted.
"""

import json
import os
import sys
from pathlib import Path

os.environ["GX_ANALYTICS_ENABLED"] = "false"

import great_expectations as gx
import pandas as pd

frame = pd.read_csv(sys.argv[1], dtype="string", on_bad_lines="skip")
frame = frame[frame.order_id != "order_id"]
frame = frame.assign(
    order_id=pd.to_numeric(frame.order_id, errors="coerce"),
    item=frame["item"].str.strip().str.lower(),
    amount=pd.to_numeric(frame.amount, errors="coerce"),
)
context = gx.get_context(mode="ephemeral")
context.variables.progress_bars = {"globally": False}
asset = context.data_sources.add_pandas("pandas").add_dataframe_asset("orders")
batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame})
expectations = [
    *(gx.expectations.ExpectColumnValuesToNotBeNull(column=name) for name in frame),
    gx.expectations.ExpectColumnValuesToBeBetween(column="amount", min_value=0, strict_min=True),
]
results = batch.validate(gx.ExpectationSuite("orders", expectations), result_format="COMPLETE").results
is_bad = frame.index.isin([row for result in results for row in result.result["unexpected_index_list"]])
Path("out").mkdir()
frame[~is_bad].to_parquet("out/0.parquet", index=False)
frame[is_bad].to_parquet("failed.parquet")
print(json.dumps({"clean": int((~is_bad).sum()), "rejected": int(is_bad.sum())}))
