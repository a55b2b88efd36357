"""A Great Expectations suite on 300 MB of the vendor export: imported, and in Great Expectations itself."""

import json
import subprocess
import sys

import workloads
from harness import SCALE, Cell, dqmap, generated, peer

EXPECTATIONS = [
    *(("column_values_to_not_be_null", {"column": name}) for name in ("txn_id", "ts", "customer", "price")),
    ("column_values_to_be_unique", {"column": "txn_id"}),
    ("column_values_to_match_regex", {"column": "email", "regex": r"^[^@\s]+@[^@\s]+\.[a-z]{2,}$"}),
    ("column_values_to_match_regex", {"column": "sku", "regex": r"^SKU-\d{5}$"}),
    ("column_values_to_be_in_set", {"column": "country", "value_set": ["IN", "DE", "FR"], "mostly": 0.4}),
    ("column_values_to_be_in_set", {"column": "status", "value_set": ["paid", "PAID", "Refunded", "pending "]}),
    ("column_value_lengths_to_be_between", {"column": "store", "min_value": 2, "max_value": 4}),
    ("column_values_to_be_between", {"column": "price", "min_value": 0, "max_value": 999, "mostly": 0.99}),
    ("column_mean_to_be_between", {"column": "price", "min_value": 400, "max_value": 600}),
    ("table_row_count_to_be_between", {"min_value": 1000}),
]


def write_suite(path):
    items = [{"type": f"expect_{name}", "kwargs": kwargs} for name, kwargs in EXPECTATIONS]
    path.write_text(json.dumps({"name": "vendor", "expectations": items}))


def write_rules(path, suite):
    path.write_bytes(subprocess.check_output([sys.executable, "-m", "dqmap", "import", suite]))


def programs():
    source = generated("vendor_300.csv", workloads.vendor, int(2_440_000 * SCALE))
    suite = generated("vendor_suite.json", write_suite)
    return {
        "dqmap": dqmap("check", source, "-r", generated("vendor_suite.yaml", write_rules, suite)),
        "Great Expectations": peer("gx_suite.py", suite, source),
    }


CELLS = [Cell("imported-suite", programs)]
