"""rules/orders.yaml on 27 million orders that are in memory already."""

import workloads
from harness import RULES, SCALE, Cell, generated, peer


def orders_table(path, rows):
    import pyarrow as pa

    types = {"order_id": pa.int64(), "item": pa.string(), "amount": pa.int64()}
    items, amounts = zip(*(entry.split(",") for entry in workloads.MENU), strict=True)
    with pa.ipc.new_file(str(path), pa.schema(types)) as file:
        for start in range(0, rows, workloads.BLOCK):
            g = workloads.Columns(start, min(workloads.BLOCK, rows - start))
            item = g.pc.if_else(g.chance(0.001), g.pick(["Vada Pav ", " "]), g.pick(list(items)))
            amount = g.pc.if_else(g.chance(0.001), "-18", g.pick(list(amounts)))
            file.write(pa.record_batch([g.serial(1001), item, amount], list(types)).cast(pa.schema(types)))


def programs():
    table = generated("orders.arrow", orders_table, int(27_000_000 * SCALE))
    return {name: peer("orders_table.py", name, table, RULES / "orders.yaml") for name in ("dqmap", "DuckDB")}


CELLS = [Cell("table-check", programs)]
