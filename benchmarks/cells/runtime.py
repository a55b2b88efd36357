"""The runtime: `unique`, Python Mappers, a cluster, and how far one driver goes."""

import sys

import workloads
from cells.jobs import orders
from harness import HERE, RULES, SCALE, Cell, dqmap, generated, peer

ORDERS = RULES / "orders.yaml"
CLEANER = f"{HERE.parent}/examples/canteen.py:Cleaner"


def tenth():
    return generated("orders_tenth.csv", workloads.orders, int(2_700_000 * SCALE))


def tenfold():
    def repeat(path, source):
        with path.open("wb") as out:
            for _ in range(10):
                out.write(source.read_bytes())

    return generated("orders_tenfold.csv", repeat, orders())


def clean(source, *options, rules=ORDERS):
    return dqmap("clean", source, "-r", rules, "-o", "out", *options)


def unique():
    text = ORDERS.read_text().replace("{type: int, required: true}", "{type: int, required: true, unique: true}", 1)
    rules = generated("orders_unique.yaml", lambda path: path.write_text(text))
    return {"dqmap": clean(orders()), "dqmap, unique order_id": clean(orders(), rules=rules)}


def per_record():
    return {
        "bare Python loop": peer("python_loop.py", tenth()),
        "dqmap, one worker": dqmap("map", CLEANER, tenth(), "--input-format", "text", "-o", "out", "--workers", 1),
    }


def on_dask():
    """The cluster is started once, outside the timing, and ends with this process."""
    sys.path.append(str(HERE.parent / "tests"))
    from servers import dask_cluster

    source = orders()
    on_dask.cluster = dask_cluster(source.parent)
    return {"dqmap": clean(source), "dqmap on Dask": clean(source, "--cluster", on_dask.cluster.scheduler_address)}


def many_splits():
    return {
        "dqmap": clean(orders()),
        "dqmap, 10,000 splits": clean(orders(), "--split-size", orders().stat().st_size // 10_000),
    }


CELLS = [
    Cell("unique", unique),
    Cell("per-record-mapper", per_record),
    Cell("many-splits", many_splits),
    Cell(
        "tenfold",
        lambda: {"dqmap": clean(orders()), "dqmap, 10 times": clean(tenfold())},
        "Ten times the rows.",
        ("dqmap, 10 times",),
    ),
    Cell("zz-dask", on_dask),  # last, since it makes this process, and so the peak that its children start from, large
]
