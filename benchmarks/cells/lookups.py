"""The canteen orders with a price lookup, a computed column and SQL checks."""

import json

from cells.jobs import orders
from harness import Cell, dqmap, generated, peer
from workloads import MENU

RULES = {
    "columns": {
        "order_id": {"type": "int", "required": True},
        "item": {"repair": ["trim", "lower"], "required": True},
        "amount": {"type": "int", "required": True, "gt": 0},
    },
    "lookups": {"menu": {"file": "menu.csv", "key": "item", "add": {"price": {"type": "int"}}}},
    "compute": {"tax": "amount * 0.05"},
    "checks": {"WRONG_PRICE": "amount = price", "TEST_ORDER": "order_id % 10000 <> 0"},
    "gates": [{"metric": "rejected", "max": "1%"}],
}


def programs():
    menu = generated("menu.csv", lambda path: path.write_text("\n".join(["item,price", *MENU, ""])))
    rules = generated("menu_rules.json", lambda path: path.write_text(json.dumps(RULES)))
    return {
        "dqmap": dqmap("clean", orders(), "-r", rules, "-o", "out"),
        "DuckDB": peer("duckdb_menu.py", orders(), menu),
    }


CELLS = [Cell("orders-lookup-sql", programs)]
