"""The main job: 27 million canteen orders, one in a thousand bad."""

import workloads
from harness import RULES, SCALE, Cell, dqmap, generated, peer


def orders():
    return generated("orders.csv", workloads.orders, int(27_000_000 * SCALE))


def all_bad(path, source):
    """No row is good: amounts are not numbers, except in the rows that get a fourth field."""
    with source.open("rb") as rows, path.open("wb") as out:
        out.write(rows.readline())
        while block := b"".join(rows.readlines(1 << 24)):
            bad = block.replace(b"order_id,item,amount\n", b"").replace(b"\n", b"x\n")
            out.write(bad.replace(b"idli,30x", b"idli,30,x"))


def clean(source):
    return {
        "dqmap": dqmap("clean", source, "-r", RULES / "orders.yaml", "-o", "out"),
        "DuckDB": peer("duckdb_orders.py", "clean", source),
    }


def check(source):
    return {
        "dqmap": dqmap("check", source, "-r", RULES / "orders.yaml"),
        "DuckDB": peer("duckdb_orders.py", "check", source),
    }


CELLS = [
    Cell("orders-clean", lambda: clean(orders())),
    Cell("orders-check", lambda: check(orders())),
    Cell("orders-all-bad", lambda: {"dqmap": clean(generated("all_bad.csv", all_bad, orders()))["dqmap"]}),
]
