"""Mappers that the tests run by file name."""

import os
import signal
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

import dqmap


class Echo(dqmap.Mapper):
    def map(self, key, value, ctx):
        ctx.write({"key": key, "value": value, "start": ctx.split.start})


class Faulty(dqmap.Mapper):
    """Copies its input. At the record whose id is `-D at`, it has the fault `-D fault` the first `-D times` times."""

    def map(self, key, row, ctx):
        ctx.count("SEEN")
        ctx.write(row)
        if row["id"] == ctx.config.get("at") and self.is_due(ctx):
            getattr(self, ctx.config["fault"])()

    def is_due(self, ctx):
        marks = Path(ctx.config["marks"])
        with marks.open("a") as file:
            file.write(f"{os.getpid()}\n")
        return len(marks.read_text().split()) <= int(ctx.config.get("times", 1))

    def exception(self):
        raise ValueError("no chai today")

    def hang(self):
        time.sleep(600)

    def crash(self):
        os.kill(os.getpid(), signal.SIGKILL)

    def exit(self):
        raise SystemExit(0)

    def kill_parent(self):
        os.kill(os.getppid(), signal.SIGKILL)
        self.hang()


class Sorter(dqmap.Mapper):
    def setup(self, ctx):
        self.row = {}

    def map(self, key, order, ctx):
        if order["qty"] == "x":
            ctx.reject("NOT_A_NUMBER", message="qty is not a number", column="qty")
            return
        for copy in range(int(order["qty"])):
            self.row.update(id=int(order["id"]), copy=copy or None)
            ctx.write(self.row)

    def cleanup(self, ctx):
        ctx.write({"start": ctx.split.start, "tag": ctx.config["tag"]}, output="splits")


class Doubler(dqmap.BatchMapper):
    schemas = {None: pa.schema({"qty": pa.int32()})}  # noqa: RUF012

    def map_batch(self, batch, ctx):
        ctx.reject("NOT_A_NUMBER", pc.invert(pc.utf8_is_digit(batch["qty"])))
        ctx.write(pa.table({"qty": pc.multiply(batch["qty"].filter(ctx.surviving()).cast(pa.int64()), 2)}))


class FromCache(dqmap.Mapper):
    def map(self, key, value, ctx):
        ctx.write({"text": Path(ctx.cache["note"]).read_text() + Path(ctx.cache["side.zip"], "in.txt").read_text()})


class CounterPerValue(dqmap.Mapper):
    def map(self, key, value, ctx):
        for number in range(2000):
            ctx.count(f"N{number}")


class ByParity(dqmap.Mapper):
    def map(self, key, row, ctx):
        ctx.write(int(row["id"]), key=int(row["id"]) % 2)


class Collect(dqmap.Reducer):
    def partition(self, key, count):
        return 1 - key

    def reduce(self, key, values, ctx):
        ctx.count("KEYS")
        ctx.write({"ids": list(values)}, key=key)
