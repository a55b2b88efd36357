"""JSON Lines and JSON arrays in, JSON Lines out."""

import datetime as dt
import gzip
import json
import random
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import ANY_REJECTS, parts, rows, write

import dqmap
from dqmap.errors import RunError
from dqmap.formats import jsonrows, jsontext
from dqmap.formats.columns import Request
from dqmap.formats.jsonl_writer import JsonLinesWriter
from dqmap.formats.jsonmembers import Layout
from dqmap.formats.schemas import conform, merge_schemas
from dqmap.storage import Location

RULES = {"columns": {"id": {"type": "int"}}, "input": {"nulls": []}, "gates": ANY_REJECTS}
SCALARS = ["0", "7", "-12", "1.50", "1e-7", "123456789012345678901234567890", "true", "false", "null", '""', '"a"']
SCALARS += ['"é 😀"', r'"\u00e9\ud83d\ude00"', r'"\\"', r'"\"a\":1,"', '"}],["', '"{"', r'"\n\/\uD7fF"', '" b : "']


class Number(str):
    pass


class Pairs(list):
    pass


def parse(text):
    return json.loads(text, parse_int=Number, parse_float=Number, parse_constant=int, object_pairs_hook=Pairs)


def random_value(rng, space, depth=0):
    if depth > 4 or rng.random() < 0.75:
        return rng.choice(SCALARS)
    items = [random_value(rng, space, depth + 1) for _ in range(rng.randrange(3))]
    if rng.random() < 0.5:
        return f"[{f',{space}'.join(items)}]"
    return "{" + f",{space}".join(f'"{key}":{space}{item}' for key, item in zip("ab", items, strict=False)) + "}"


def random_object(rng, space):
    keys = [key for key in ("a", "b", "a rather long key", r"q\"", "é") if rng.random() < 0.9]
    if rng.random() < 0.05:
        keys = rng.choices(["a", "b", r"\u0061", "late"], k=2)
    return "{" + f",{space}".join(f'"{key}":{space}{random_value(rng, space)}' for key in keys) + "}"


def damaged(rng, text):
    at = rng.randrange(len(text) + 1)
    return text[:at] + rng.choice(["", "", *'"\\{}[],: \t\x000-.e1']) + text[at + rng.randrange(2) :]


def expected_members(text):
    try:
        members = parse(text)
        json.dumps(members, ensure_ascii=False).encode()
    except ValueError:
        return None
    return dict(members) if isinstance(members, Pairs) and len(dict(members)) == len(members) else None


@pytest.mark.parametrize("seed", range(8))
def test_every_way_of_reading_agrees_with_python(seed, monkeypatch):
    monkeypatch.setattr(jsonrows, "LAYOUT_ROWS", [1, 10**9][seed % 4 == 3])
    monkeypatch.setattr(jsontext, "PATTERN_BYTES", [1, 10**9][seed % 4 == 2])
    rng, space = random.Random(seed), ["", " ", "\n" + " " * 20][seed % 3]
    texts = [random_object(rng, space) for _ in range(3000)]
    texts = [damaged(rng, text) if rng.random() < 0.5 else text for text in texts]
    lengths = pa.array([len(text.encode()) for text in texts]).to_numpy()
    ends = lengths.cumsum()

    batch, faults = jsonrows.ObjectReader(Request(), b"").read("".join(texts).encode(), ends - lengths, ends)

    expected = [expected_members(text) for text in texts]
    assert list(faults) == [place for place, members in enumerate(expected) if members is None]
    expected = [{key.strip() or "unnamed": value for key, value in m.items()} for m in expected if m is not None]
    assert batch.schema.names == list({key: None for members in expected for key in members})
    for members, row in zip(expected, batch.to_pylist(), strict=True):
        for key, text in row.items():
            value = members.get(key)
            assert (parse(text) if isinstance(value, bool | list) else text) == value


def test_ordinary_records_all_follow_one_layout():
    records = [{"a": 1, "c": None}, {"a": -2.5, "b": 'x"é', "c": [{"d": 1}]}, {"a": "", "c": True, "e": {}}] * 9000
    for indent in (None, 2):
        texts = [json.dumps(record, indent=indent).encode() for record in records]
        lengths = pa.array(map(len, texts)).to_numpy()
        spans = b"".join(texts), lengths.cumsum() - lengths, lengths.cumsum()
        layout = Layout.of(*spans)
        assert layout.keys == ["a", "b", "c", "e"]
        assert layout.follow(*spans)[0].all()


def outcome(name, split_size=None, rules=RULES, **options):
    result = dqmap.clean(name, rules, "out", mode="overwrite", split_size=split_size, **options)
    rejects = [(reject["line"], reject["offset"], reject["raw"]) for reject in result.rejects.to_pylist()]
    return result.passed, dict(result.counters), [list(row.items()) for row in rows()], rejects


RECORDS = [
    {"id": 1, "items": [{"id": 5}, {"id": 6}], "n": 2},
    [{"id": 7}, {"id": 8}],
    {"id": "x", "only in a reject": None},
    {"late": '},{"id":9}', "id": 2, "n": "two"},
    {},
]


@pytest.mark.parametrize(
    "name, text",
    [
        ("in.jsonl", "".join(json.dumps(record) + "\r\n" for record in RECORDS)),
        ("in.json", json.dumps(RECORDS, separators=",:")),
        ("in.json", "\ufeff\n" + json.dumps(RECORDS, indent=2) + "\n"),
        ("in.json", "\n".join(json.dumps(record, indent=2) for record in RECORDS)),
    ],
    ids=["lines", "array", "indented", "one after another"],
)
def test_results_do_not_depend_on_splits_or_compression(name, text):
    whole = passed, counters, clean, rejects = outcome(write(name, text))
    assert passed and counters == {"GOOD": 3, "BAD_JSON": 1, "BAD_ID": 1}
    assert [name for name, _ in clean[0]] == ["id", "items", "n", "only in a reject", "late"]
    assert [[value for _, value in row] for row in clean] == [
        [1, '[{"id":5},{"id":6}]', "2", None, None],
        [2, None, "two", None, '},{"id":9}'],
        [None] * 5,
    ]
    assert [(line, json.loads(raw)) for line, _, raw in rejects] == [(2, RECORDS[1]), (3, RECORDS[2])]
    assert all(text.encode()[offset:].startswith(raw.encode()) for _, offset, raw in rejects)
    assert set(pq.read_schema(parts()[0]).types[1:]) == {pa.string()}
    for size in (3, 17, 40, 61):
        assert outcome(name, size) == whole
    assert outcome(write(name + ".gz", gzip.compress(text.encode()))) == whole


@pytest.mark.parametrize("name", ["in.json", "in.json.gz"])
def test_an_array_is_read_across_blocks(name, monkeypatch):
    monkeypatch.setattr("dqmap.formats.jsonarray.BLOCK_BYTES", 300)
    monkeypatch.setattr("dqmap.formats.jsonarray.MARGIN_BYTES", 20)
    records = [{"id": number, "text": '\\"],' * (number * 37 % 200)} for number in range(60)]
    data = json.dumps(records).encode()
    assert dqmap.clean(write(name, gzip.compress(data) if name.endswith("gz") else data), RULES, "out").passed
    assert rows() == records


def test_an_array_cut_anywhere_is_unreadable():
    text = '[{"id":1},{"id":2,"a":["]"]} ,\n3]'
    for size in range(1, len(text)):
        for split_size in (None, 9):
            result = dqmap.check(write("in.json", text[:size]), RULES, split_size=split_size)
            assert "cut short" in str(result.to_dict()["errors"]), text[:size]


def test_limits_are_named():
    deep = '{"id":1,"a":' + "[" * 100_000 + "]" * 100_000 + "}\n"
    allowed = '{"id":2,"a":' + "[" * 199 + '"' + "[" * 300 + '"' + "]" * 199 + "}\n"
    result = dqmap.check(write("in.jsonl", deep + allowed), RULES)
    assert dict(result.counters) == {"GOOD": 1, "BAD_JSON": 1}
    assert "limit of 200" in result.rejects["message"][0].as_py()
    scattered = "".join(f'{{"id":1,"k{number}":1}}\n' for number in range(9000))
    assert "extra_columns: drop" in str(dqmap.check(write("in.jsonl", scattered), RULES).to_dict()["errors"])
    wrapped = '{\n"data":["' + "x" * (17 << 20) + '"]}'
    assert "limit of 16 MiB" in str(dqmap.check(write("in.json", wrapped)).to_dict()["errors"])


@pytest.mark.parametrize("split_size", [None, 20])
def test_undeclared_values_come_out_as_they_went_in(split_size):
    lines = [
        '{"id":1,"big":123456789012345678901234567890,"price":1.10,"tags":null,"ok":null,"zip":"007"}',
        '{"id":2,"big":null,"price":1e400,"tags":{"a":[1,{"b":"x y"}]},"ok":true,"zip":"\\"é\\n"}',
    ]
    spaced = "\n".join(lines).replace("[1,", "[ 1, ")
    assert dqmap.clean(write("in.jsonl", spaced), RULES, "out", format="jsonl", split_size=split_size).passed
    assert "".join(part.read_text("utf-8") for part in parts()).splitlines() == lines


MOMENT = dt.datetime(2026, 3, 4, 5, 6, 7, tzinfo=dt.UTC)
CONTROLS = "".join(map(chr, range(128))) + "é\u2028"


@pytest.mark.parametrize(
    "values, expected",
    [
        (pa.array([2**63 - 1, -(2**63)]), [2**63 - 1, -(2**63)]),
        (pa.array([Decimal("12345678901234567890.10"), 0]), [Decimal("12345678901234567890.10"), 0]),
        (pa.array([0.1, 1e300, float("nan"), float("-inf")]), [Decimal("0.1"), Decimal("1e300"), "nan", "-inf"]),
        (pa.array([True, False]), [True, False]),
        (pa.array([dt.date(2026, 3, 4)]), ["2026-03-04"]),
        (pa.array([dt.time(5, 6, 7)], pa.time32("s")), ["05:06:07"]),
        (pa.array([MOMENT], pa.timestamp("ms")), ["2026-03-04T05:06:07.000"]),
        (pa.array([MOMENT], pa.timestamp("s", "UTC")), ["2026-03-04T05:06:07Z"]),
        (pa.array([MOMENT], pa.timestamp("s", "Asia/Kolkata")), ["2026-03-04T10:36:07+05:30"]),
        (pa.array([CONTROLS, ""]), [CONTROLS, ""]),
        (pa.array(['"', "a", '"']).dictionary_encode(), ['"', "a", '"']),
        (pa.array([b"\xff"]), ["ff"]),
        (pa.nulls(1), [None]),
        (pa.array(['{ "a":\n1 }'], pa.json_()), [{"a": 1}]),
        (pa.array([[1, None], [], None], pa.large_list(pa.int8())), [[1, None], [], None]),
        (pa.array([[1, 2]], pa.list_(pa.int8(), 2)), [[1, 2]]),
        (pa.array([{"a": [{"b": Decimal("1.5")}]}]), [{"a": [{"b": Decimal("1.5")}]}]),
        (pa.array([[(1, "x")], []], pa.map_(pa.int8(), pa.string())), [{"1": "x"}, {}]),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_the_writer_spells_every_type(values, expected):
    with_null = pa.concat_arrays([pa.nulls(2, values.type), values])[1:]
    writer = JsonLinesWriter(Location.of("out.jsonl"), pa.schema({'"a"': values.type, "b": values.type}))
    for column in (values, values[:0], with_null):
        writer.write(pa.record_batch({'"a"': column, "b": column}))
    [location] = writer.close().values()
    lines = location.open().read().splitlines()
    assert [json.loads(line, parse_float=Decimal) for line in lines] == [
        {'"a"': value, "b": value} for value in [*expected, None, *expected]
    ]


@pytest.mark.parametrize(
    "first, second, merged",
    [
        (pa.array([None]), pa.array([[1]]), [None, [1]]),
        (pa.array([1]), pa.array([2.5]), [1.0, 2.5]),
        (pa.array([-1]), pa.array([2**64 - 1], pa.uint64()), [-1, 2**64 - 1]),
        (pa.array([2**63 - 1]), pa.array([Decimal("0.5")]), [2**63 - 1, Decimal("0.5")]),
        (pa.array([0.5]), pa.array([Decimal("0.10")]), ["0.5", "0.10"]),
        (pa.array([1]), pa.array(["a"]), ["1", "a"]),
        (pa.array([True]), pa.array([[1]]), ["true", "[1]"]),
        (pa.array(["[1]"], pa.json_()), pa.array(["a"]), ["[1]", "a"]),
        (pa.array([{"a": 1}]), pa.array([{"b": "x"}]), [{"a": 1, "b": None}, {"a": None, "b": "x"}]),
    ],
)
def test_two_types_merge_without_loss(first, second, merged):
    batches = [pa.record_batch({"a": values}) for values in (first, second)]
    schema = merge_schemas(batch.schema for batch in batches)
    assert [conform(batch, schema)["a"][0].as_py() for batch in batches] == merged


def test_an_integer_is_never_rounded_to_fit_a_float_column():
    with pytest.raises(RunError, match="cannot hold exactly"):
        conform(pa.record_batch({"a": [2**60 + 1]}), pa.schema({"a": pa.float64()}))
