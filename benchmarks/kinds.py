"""CPU time of each type, repair, check and mask on one column, in this process: kinds.py [GLOB...].

Prints nanoseconds per value on distinct and on repetitive values, and microseconds for a batch of 100, which is about
the fixed cost of a column. Each line includes reading the column as its type, and the search for null markers.
"""

import os
import sys
import time
from fnmatch import fnmatch
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import yaml
from workloads import Columns

from dqmap.formats.options import InputOptions
from dqmap.rules.cells import Cells
from dqmap.rules.column import Column
from dqmap.rules.column_spec import ColumnSpec
from dqmap.rules.forms import Form
from dqmap.rules.kinds import Check, Mask, Notation, Repair, ValueType

ROWS = 50_000
g = Columns(0, ROWS)
number, small, octet = g.digits(0, 10**9), g.digits(100, 1000), g.digits(0, 256)
cents = g.digits(10, 100)
price = g.join(".", g.digits(1, 10**5), cents)
name = g.join("", g.pick([" Zoë  Rao", "OMAR\u00a0Khan", "li chen\u200b", "Jose\u0301 ", "Mia", "Noah"]), number)
email = g.join("", "user", number, "@example.com")
card = g.join("", "4", g.digits(10**14, 10**15))
moment = pa.array(g.rng.integers(0, 4 * 10**9, ROWS)).cast(pa.timestamp("s"))


def written(format):
    return pc.strftime(moment, format)


LINES = {  # the column's keys, and its values
    "string": ("{}", email),
    "int": ("{type: int}", number),
    "int, signed": ("{type: int}", g.digits(-(10**9), 10**9)),
    "int, grouped": ("{type: int}", g.join(",", small, small, small)),
    "decimal": ("{type: decimal}", price),
    "decimal, a few bad": ("{type: decimal}", pc.if_else(g.chance(0.001), "tbd", price)),
    "decimal, 1.234,50": ("{type: decimal}", g.join("", small, ".", small, ",", cents)),
    "decimal, 30 digits": ("{type: decimal, precision: 38}", g.join("", card, number, price)),
    "float": ("{type: float}", pa.array(g.rng.random(ROWS)).cast("string")),
    "float, 2,50": ("{type: float}", g.join(",", number, cents)),
    "bool": ("{type: bool}", g.pick(["yes", "No", "TRUE", "0"])),
    "date": ("{type: date}", written("%Y-%m-%d")),
    "date, format": ("{type: date, format: '%d/%m/%Y'}", written("%d/%m/%Y")),
    "date, 4 Mar 2026": ("{type: date}", pc.ascii_ltrim(written("%d %b %Y"), "0")),
    "date, excel": ("{type: date, format: excel}", g.digits(100, 10**5)),
    "timestamp": ("{type: timestamp}", written("%Y-%m-%d %H:%M:%S")),
    "timestamp, offset": ("{type: timestamp}", g.join("", written("%Y-%m-%dT%H:%M:%S."), small, "+05:30")),
    "timestamp, zone": ("{type: timestamp, timezone: Europe/Berlin}", g.moment("%Y-%m-%d %H:%M:%S")),
    "timestamp, 12-hour": ("{type: timestamp}", written("%B %d, %Y %I:%M %p")),
    "timestamp, epoch": ("{type: timestamp, format: epoch}", number),
    **{
        key: (f"{{repair: {key}}}", name)
        for key in ("trim", "lower", "upper", "title", "collapse_spaces", "strip_control", "normalize")
    },
    "replace": ("{repair: {replace: {text: ., with: ''}}}", email),
    "replace, pattern": (r"{repair: {replace: {pattern: '\D+', with: ''}}}", email),
    "extract": (r"{repair: {extract: 'user(\d+)'}}", email),
    "map": ("{repair: {map: {100: a, 200: b}}}", g.digits(0, 10**5)),
    "zero_pad": ("{repair: {zero_pad: 9}}", number),
    "money": ("{type: decimal, repair: money}", g.join("", g.pick(["$", "-$", "€ "]), price)),
    "nearest": ("{repair: {nearest: 1}, in: [12345, 67890, 11111]}", g.digits(0, 10**5)),
    **{
        key: (f"{{type: int, {key}: {5 if key in ('min', 'gt') else 10**9}}}", number)
        for key in ("min", "max", "gt", "lt")
    },
    "multiple_of": ("{type: int, multiple_of: 1}", number),
    "in": (f"{{in: {list(range(10**5))}}}", g.digits(0, 10**5)),
    "not_in": ("{not_in: [a, b, c]}", email),
    "pattern": (r"{pattern: '[^@\s]+@[^@\s]+\.[a-z]{2,}'}", email),
    "min_length": ("{min_length: 3}", name),
    "max_length": ("{max_length: 30}", name),
    "is, email": ("{is: email}", email),
    "is, url": ("{is: url}", g.join("", "https://example.com/items?id=", number)),
    "is, uuid": ("{is: uuid}", g.join("-", g.digits(10**7, 10**8), "abcd-4bcd-abcd", g.digits(10**11, 10**12))),
    "is, ip": ("{is: ip}", g.join(".", "10", octet, g.digits(0, 256), g.digits(0, 256))),
    "is, ipv4": ("{is: ipv4}", g.join(".", "10", octet, g.digits(0, 256), g.digits(0, 256))),
    "is, ipv6": ("{is: ipv6}", g.join(":", "2001:db8:", small, octet)),
    "is, iban": ("{is: iban}", g.join("", "DE", cents, card, cents)),
    "is, luhn": ("{is: luhn}", card),
    "is, country": ("{is: country}", g.pick(["IN", "DE", "NA"])),
    "is, country3": ("{is: country3}", g.pick(["IND", "DEU", "NAM"])),
    "is, currency": ("{is: currency}", g.pick(["INR", "EUR", "NAD"])),
    "ends": ("{mask: {keep_first: 2, keep_last: 2}}", card),
    "ends, non-ASCII": ("{mask: {keep_first: 2, keep_last: 2}}", name),
    "redact": ("{mask: redact}", email),
    "hash": ("{mask: hash}", email),
}


def seconds(column: Column, notation: Notation, values: pa.Array, *, encoded: bool = False, repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        started = time.process_time()
        reading = column.read(Cells.encoded(values) if encoded else Cells(values), notation)
        column.check(reading)
        column.masked(reading.cells).kept(None)
        times.append(time.process_time() - started)
    return min(times)


def main() -> None:
    keys = {key for kind in (ValueType, Repair, Check, Mask, Form) for key in kind.kinds}
    if missing := keys - {part for line in LINES for part in line.split(", ")}:
        sys.exit(f"no line for: {', '.join(sorted(missing))}")
    os.environ["DQMAP_SECRET"] = "for timing only"
    print("| Kind | Distinct, ns | Repetitive, ns | Batch of 100, µs |\n|---|--:|--:|--:|")
    for line, (keys, values) in LINES.items():
        if any(fnmatch(line, glob) for glob in sys.argv[1:] or "*"):
            spec = ColumnSpec.model_validate(yaml.load(keys, getattr(yaml, "CBaseLoader", yaml.BaseLoader)))
            timed = partial(seconds, Column("a", spec, InputOptions()), Notation("," if ",50" in line else None))
            few = values.take(np.random.default_rng(0).integers(0, 50, ROWS))
            distinct, repetitive, fixed = timed(values), timed(few, encoded=True), timed(values[:100], repeats=10)
            print(f"| {line} | {distinct / ROWS * 1e9:.0f} | {repetitive / ROWS * 1e9:.0f} | {fixed * 1e6:.0f} |")


if __name__ == "__main__":
    main()
