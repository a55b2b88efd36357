"""Per-record Mappers for the canteen's orders.

dqmap map examples/canteen.py:Cleaner sample_data/orders.csv --input-format text -o build/clean
dqmap map examples/canteen.py:PriceCheck build/clean --cache sample_data/menu.csv -o build/priced
dqmap map examples/canteen.py:Totals build/clean -o build/totals
"""

import csv
import logging
from collections import Counter
from enum import Enum, auto
from pathlib import Path

import dqmap

log = logging.getLogger(__name__)


class Quality(Enum):
    GOOD = auto()
    HEADER = auto()
    WRONG_FIELDS = auto()
    BAD_AMOUNT = auto()


class Cleaner(dqmap.Mapper):
    """The classic Hadoop job. It does by hand, a line at a time, what rules/orders.yaml does."""

    def setup(self, ctx):
        log.info("setup: %s from byte %d", ctx.split.file, ctx.split.start)

    def map(self, offset, line, ctx):
        fields = line.split(",")
        if fields[0] == "order_id":
            ctx.count(Quality.HEADER)
        elif len(fields) != 3:
            ctx.count(Quality.WRONG_FIELDS)
        elif not fields[2].isdecimal() or int(fields[2]) <= 0:
            ctx.count(Quality.BAD_AMOUNT)
        else:
            ctx.count(Quality.GOOD)
            ctx.write({"order_id": int(fields[0]), "item": fields[1].strip().lower(), "amount": int(fields[2])})

    def cleanup(self, ctx):
        log.info("cleanup: %s to byte %d", ctx.split.file, ctx.split.end)


class PriceCheck(dqmap.Mapper):
    """A map-side join: the menu is read once per task. Orders at another price go to a second output."""

    def setup(self, ctx):
        with Path(ctx.cache["menu.csv"]).open(newline="") as menu:
            self.prices = {row["item"]: int(row["price"]) for row in csv.DictReader(menu)}

    def map(self, position, order, ctx):
        price = self.prices.get(order["item"])
        if price == int(order["amount"]):
            ctx.count("PRICE_OK")
            ctx.write(order)
        else:
            ctx.count("UNKNOWN_ITEM" if price is None else "WRONG_PRICE")
            ctx.write({**order, "menu_price": price}, output="disputed")


class Totals(dqmap.Mapper):
    """Adds up in memory, and writes one row per item when its split ends."""

    def setup(self, ctx):
        self.totals = Counter()

    def map(self, position, order, ctx):
        self.totals[order["item"]] += int(order["amount"])

    def cleanup(self, ctx):
        for item, total in sorted(self.totals.items()):
            ctx.write({"item": item, "total": total})
