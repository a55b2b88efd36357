"""A wide, mixed export: 3 million rows of 13 columns, with dates, decimals, patterns, repairs and a mask."""

import workloads
from harness import HERE, SCALE, Cell, dqmap, generated, peer


def programs(command, *options):
    source = generated("vendor.csv", workloads.vendor, int(3_000_000 * SCALE))
    return {
        "dqmap": dqmap(command, source, "-r", HERE / "vendor.yaml", *options),
        "DuckDB": peer("duckdb_vendor.py", command, source),
    }


CELLS = [
    Cell("vendor-clean", lambda: programs("clean", "-o", "out")),
    Cell("vendor-check", lambda: programs("check")),
]
