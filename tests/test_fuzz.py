"""Real examples, mutated: nothing crashes, every record is accounted for, and no accepted value gains or loses a digit.

For a longer hunt, set DQMAP_SEEDS, and cap memory with `ulimit -d`.
"""

import datetime as dt
import gzip
import io
import os
import random
import re
import zipfile
from contextlib import suppress
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from support import ANY_REJECTS, rows, write, zipped
from test_cases import CASES, file_bytes

import dqmap
from dqmap.errors import UsageError

SEEDS = range(int(os.environ.get("DQMAP_SEEDS", "5")))
ROUNDS = 10

EXAMPLES = [case for case in CASES.values() if not case.get("exit")]
NOISE = [bytes([byte]) for byte in b"\"',;|\t\\ \r\n\0\x1a\xff\xc3{}[]:#-+.%09e"] + [b"\xef\xbb\xbf", b"9" * 40]
WORD = re.compile(r"[\w.%-]+")
WORDS = sorted({word for case in EXAMPLES for word in WORD.findall(case["rules"])})
ODD_WORDS = ["''", "[]", "{}", "[[a]]", "{a: b}", "", "-1", "0", "9" * 30, "1e999", "nan", "'('", "é", '"\\0"', "*a"]

TABLE = {"id": [1, 2, None], "note": ["a", "é", "a"], "at": [dt.datetime(2026, 3, 4, 12)] * 3, "more": [1.5, 2.0, 0.1]}
TABLE_RULES = {"columns": {"id": "int", "note": {}, "at": "timestamp"}, "gates": ANY_REJECTS}


@pytest.fixture(params=SEEDS)
def rng(request):
    return random.Random(request.param)


def mutated(rng, data, noise=NOISE):
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, other, size = rng.randint(0, len(data)), rng.randint(0, len(data)), rng.choice([1, 1, 3, 20])
        new = rng.choice([b"", rng.choice(noise), rng.choice(noise), data[other : other + size]])
        data = data[:at] + new + data[at + rng.choice([0, len(new), size]) :]
    return data


def saved(case, change=lambda data: data):
    """Writes a case's files, and returns its inputs and its rules."""
    for name, text in case.get("beside", {}).items():
        write(name, text)
    files = case.get("files") or {"in.csv": case["csv"]}
    inputs = [write(name, change(file_bytes(name, text, case))) for name, text in files.items()]
    return inputs, case["rules"] + ("" if "gates:" in case["rules"] else "\ngates: [{metric: rejected, max: 100%}]")


def outcome(inputs, rules, **settings):
    result = dqmap.clean(inputs, rules, "out", mode="overwrite", **settings)
    records = result.records
    assert records["read"] == records["clean"] + records["rejected"] + records["skipped"]
    assert records["rejected"] == len(result.rejects)
    assert not result.published or records["clean"] == len(result.clean)
    return result.counters, result.rejects, [error.file for error in result.errors], result.published and result.clean


def test_text(rng):
    for case in rng.sample(EXAMPLES, ROUNDS):
        inputs, rules = saved(case, lambda data: mutated(rng, data))
        write("rules.yaml", rules)
        assert outcome(inputs, "rules.yaml") == outcome(inputs, "rules.yaml", split_size=rng.randint(20, 90))


def test_rules(rng):
    for case in rng.sample(EXAMPLES, 4 * ROUNDS):
        inputs, rules = saved(case)
        start, end = rng.choice([word.span() for word in WORD.finditer(rules)])
        reworded = rules[:start] + rng.choice(rng.choice([WORDS, ODD_WORDS])) + rules[end:]
        with suppress(UsageError):
            outcome(inputs, write("rules.yaml", rng.choice([reworded, reworded, mutated(rng, rules.encode())])))


def workbook_parts():
    with xlsxwriter.Workbook(buffer := io.BytesIO(), {"default_date_format": "dd/mm/yy hh:mm"}) as workbook:
        sheet = workbook.add_worksheet()
        for place, (name, values) in enumerate(TABLE.items()):
            sheet.write_column(0, place, [name, *values])
    with zipfile.ZipFile(buffer) as archive:
        return {name: archive.read(name) for name in archive.namelist() if not name.startswith("docProps")}


def test_binary_files(rng):
    pq.write_table(pa.table(TABLE), parquet := io.BytesIO(), row_group_size=2, store_schema=rng.random() < 0.5)
    parts, text = workbook_parts(), b"id,note,at\n1,a,2026-03-04\n"
    files = {"in.parquet": parquet.getvalue(), "in.xlsx": zipped(parts)}
    files |= {"in.zip": zipped({"a.csv": text, "b.csv.gz": gzip.compress(text, mtime=0)})}
    for _ in range(ROUNDS):
        for name, data in files.items():
            damaged = bytearray(data)
            damaged[rng.randrange(len(data))] ^= rng.choice([1, 2, 4, 8, 16, 32, 64, 128, 255])
            outcome(write(name, rng.choice([damaged, damaged, mutated(rng, data)])), TABLE_RULES)
        part = rng.choice([*parts, *["xl/worksheets/sheet1.xml"] * len(parts)])
        outcome(write("in.xlsx", zipped(parts | {part: mutated(rng, parts[part])})), TABLE_RULES)


def accepted(rng, rule, spellings):
    """Each mutated spelling that passes, with its value."""
    noise = [text.encode() for text in [*"0123456789+-.,:/ eETZ_'\0", "\u00a0", "\u0663", "000", "9" * 19]]
    texts = [mutated(rng, rng.choice(spellings).encode(), noise).decode(errors="replace") for _ in range(200 * ROUNDS)]
    pq.write_table(pa.table({"value": texts, "text": texts}), "in.parquet")
    outcome("in.parquet", {"columns": {"value": rule}, "gates": ANY_REJECTS})
    return [(row["text"], row["value"]) for row in rows() if row["value"] is not None]


@pytest.mark.parametrize("type", ["int", "decimal", "float"])
def test_numbers(rng, type):
    spellings = ["-5", "+12.0", "1.5e3", "1,234.50", "3,00,000", "9223372036854775807", "0.01", "250E-2"]
    for text, value in accepted(rng, type, spellings):
        exact = Decimal(re.sub(r"[,'\s]", "", text)) if type != "float" else float(re.sub(r"[,'\s]", "", text))
        assert value == exact, text


@pytest.mark.parametrize("type", ["date", "timestamp"])
def test_dates(rng, type):
    spellings = ["2026-03-04", "2026/02/28", "04.03.2026", "25/03/2026", "2026-03-04 10:20:30", "2026-03-04T00:00:00"]
    for text, value in accepted(rng, type, spellings):
        numbers = [int(digits) for digits in re.findall(r"\d+", text)]
        has_offset = re.search(r":.*[+-]", text)
        if len(numbers) >= 3 and not has_offset and max(numbers[:3]) < 10_000:
            assert sorted(numbers[:3]) == sorted([value.year, value.month, value.day]), text
