"""Validates a CSV file with Great Expectations: gx_suite.py SUITE FILE."""

import json
import os
import sys
from pathlib import Path

os.environ["GX_ANALYTICS_ENABLED"] = "false"

import great_expectations as gx

suite, source = sys.argv[1:]
context = gx.get_context(mode="ephemeral")
context.variables.progress_bars = {"globally": False}
batch = context.data_sources.pandas_default.read_csv(source)
result = batch.validate(gx.ExpectationSuite(**json.loads(Path(suite).read_text())))
rows = max(one.result.get("element_count", 0) for one in result.results)
print(json.dumps({"clean": rows if result.success else 0}))
