"""JSON in and out: the canteen orders as objects, about one in a thousand bad."""

import workloads
from harness import RULES, SCALE, Cell, dqmap, generated, peer

MENU = ["chai,15", "vada pav,20", "samosa,18", "poha,25", "dosa,45", "idli,30"]
GOOD = ['"item":"{}","amount":{}'.format(*dish.split(",")) for dish in MENU]
BAD = ['"item":"dosa"', '"item":"chai","amount":"abc"', '"item":"samosa","amount":-18']
BROKEN = ['"item":"poha","amount":', '"item":"idli,"amount":30']
NESTED = ['"table":{"no":4,"zone":"A"},"tags":["hot","no \\"ice\\""]', '"table":null,"tags":[]', '"note":"caf\\u00e9"']


def objects(path, rows, faults, extras, opening, separator, closing):
    with path.open("wb") as out:
        for start in range(0, rows, workloads.BLOCK):
            g = workloads.Columns(start, min(workloads.BLOCK, rows - start))
            members = [g.serial(1001), g.pc.if_else(g.chance(0.0009), g.pick(faults), g.pick(GOOD))]
            body = g.join(",", *members, *([g.pick(extras)] if extras else []))
            records = g.join("", '{"order_id":', body, "}").to_pylist()
            out.write(((separator if start else opening) + separator.join(records)).encode())
        out.write(closing.encode())


def lines():
    return generated("orders.jsonl", objects, int(7_000_000 * SCALE), BAD + BROKEN, [], "", "\n", "\n")


def nested():
    return generated("nested.jsonl", objects, int(4_000_000 * SCALE), BAD + BROKEN, NESTED, "", "\n", "\n")


def array():
    return generated("orders.json", objects, int(7_000_000 * SCALE), BAD, [], "[", ",", "]")


def clean(source, format="parquet", *extras):
    return {
        "dqmap": dqmap("clean", source, "-r", RULES / "orders.yaml", "-o", "out", "--format", format),
        "DuckDB": peer("duckdb_json.py", source, format, *extras),
    }


CELLS = [
    Cell("json-lines-in", lambda: clean(lines())),
    Cell("json-lines-nested", lambda: clean(nested(), "parquet", "table", "tags", "note")),
    Cell("json-array-in", lambda: clean(array())),
    Cell("json-lines-out", lambda: clean(lines(), "jsonl")),
]
