"""Fixed-width text, the `input` keys, and the limits on what is read."""

import pytest
from support import ANY_REJECTS, rows, write

import dqmap
from dqmap import config
from dqmap.formats.columns import MAX_COLUMNS
from dqmap.formats.headings import MAX_TITLE_LINES
from dqmap.formats.records import MAX_RECORD

ID_NAME = {"id": {"type": "int", "required": True}, "name": {}}
FIXED = {"widths": {"id": 4, "name": 6}}
BARE = FIXED | {"header": False}


def clean(text, options, columns=ID_NAME, **settings):
    rules = {"input": options, "columns": columns, "gates": ANY_REJECTS}
    return dqmap.clean(write("in.txt", text), rules, "out", mode="overwrite", **settings)


@pytest.mark.parametrize(
    ("options", "text", "expected", "others"),
    [
        (
            FIXED,
            'ID  Name\n   1Zoë ab\r\n0002\n\nid  NAME\n3   a,"b    \n',
            [(1, "Zoë ab"), (2, None), (3, 'a,"b')],
            {"HEADER": 2, "BLANK": 1},
        ),
        (
            FIXED,
            "\ufeffStock\nid  name\n   1abcdefg\n  1\n   xa\n   2b",
            [(2, "b")],
            {"TITLE": 1, "HEADER": 1, "WRONG_FIELDS": 2, "BAD_ID": 1},
        ),
        (BARE, b"   1\xe9\n   2b\n", [(2, "b")], {"BAD_ENCODING": 1}),
        (BARE | {"encoding": "cp1252"}, b"   1\xe9\xe9\xe9\xe9\xe9\xe9\n", [(1, "éééééé")], {}),
        (
            BARE | {"comment": "*", "footer": r"T(?P<rows>\d+)", "skip_lines": 1},
            "H01\n* x\n   1a\nT0001\n",
            [(1, "a")],
            {"TITLE": 1, "COMMENT": 1, "FOOTER": 1},
        ),
        ({"header": False, "widths": {"name": "2-3", "id": "6-7"}}, "xab--12\n", [(12, "ab")], {}),
        (
            {"delimiter": "||"},
            'id||name\n1||a|b\n2||"c||d"\n3||e||f\n',
            [(1, "a|b"), (2, "c||d")],
            {"HEADER": 1, "WRONG_FIELDS": 1},
        ),
        ({"delimiter": "tab"}, "id\tname\n1\ta,b\n", [(1, "a,b")], {"HEADER": 1}),
        ({"delimiter": "¦"}, "id¦name\n1¦©\n", [(1, "©")], {"HEADER": 1}),
        ({"delimiter": " "}, 'id name\n1 "a b"\n', [(1, "a b")], {"HEADER": 1}),
        ({"quote": "'"}, "id,name\n1,'a,''b'\n2,\"c\n", [(1, "a,'b"), (2, '"c')], {"HEADER": 1}),
        ({"quote": ""}, 'id,name\n1,"a\n2,"b"\n', [(1, '"a'), (2, '"b"')], {"HEADER": 1}),
        ({"escape": "\\"}, 'id,name\n1,a\\,b\\\nc\n2,"d\\"\\\\"\n', [(1, "a,b\nc"), (2, 'd"\\')], {"HEADER": 1}),
        ({"comment": "//"}, '// "x\nid,name\n1,"a\n// b"\n//2,c\n', [(1, "a\n// b")], {"HEADER": 1, "COMMENT": 2}),
        ({"skip_lines": 2}, '9,x\n"\nid,name\n1,a\n', [(1, "a")], {"HEADER": 1, "TITLE": 2}),
        ({"header": False}, "1;a\n2;b\n", [(1, "a"), (2, "b")], {}),
        ({"nulls": ["N/A"]}, "id,name\n1,N/A\n2,\n3,n/a\n", [(1, None), (2, ""), (3, "n/a")], {"HEADER": 1}),
        ({"decimal_mark": ","}, "id;name\n1.000;a\n2,0;b\n", [(1000, "a"), (2, "b")], {"HEADER": 1}),
        ({"encoding": "shift_jis"}, "id|name\n1|ポ表\n".encode("shift_jis"), [(1, "ポ表")], {"HEADER": 1}),
        ({"encoding": "cp037"}, "id,name\n1,a\n".encode("cp037"), [(1, "a")], {"HEADER": 1}),
        ({"extra_columns": "drop"}, "x,id,name,y\n0,1,a,0\n", [(1, "a")], {"HEADER": 1}),
        ({"extra_columns": "keep"}, "x,id,name\n00,1,a\n", [(1, "a", "00")], {"HEADER": 1}),
        ({"format": "jsonl"}, 'oops\n{"id": 1, "name": "a"}\n', [(1, "a")], {"BAD_JSON": 1}),
        (
            {"footer": "END"},
            "id,name\n1,a\nEND\nEND,\n\n",
            [(1, "a")],
            {"HEADER": 1, "FOOTER": 1, "BLANK": 1, "WRONG_FIELDS": 1},
        ),
        ({}, "id,name\n1,a\n\ufeffID,Name\n2,b\n", [(1, "a"), (2, "b")], {"HEADER": 2}),
        ({}, "id,name,\n1,a,\n2,b,c\n", [(1, "a")], {"HEADER": 1, "WRONG_FIELDS": 1}),
        ({}, 'id, name\n1,  "a, b"\n', [(1, "a, b")], {"HEADER": 1}),
        ({}, 'id,name\n1,7" nail\n7"Oak, red"\n', [(1, '7" nail')], {"HEADER": 1, "BAD_QUOTES": 1}),
        ({}, 'id,name\n1,"a\n2,b\n3,"c"d\n', [(2, "b")], {"HEADER": 1, "BAD_QUOTES": 2}),
        ({}, 'id,name\n1,"a\n2,b\n3",c\n4,d', [(4, "d")], {"HEADER": 1, "WRONG_FIELDS": 3}),
    ],
)
def test_reading(options, text, expected, others):
    for size in (None, 7):
        result = clean(text, options, split_size=size)
        assert (result.errors, result.counters) == ([], {"GOOD": len(expected)} | others)
        assert [tuple(row.values()) for row in rows()] == expected


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize(("last", "passed"), [("", True), ("2,b\n", False)])
def test_a_footer_far_above_the_end(monkeypatch, encoding, last, passed):
    monkeypatch.setattr("dqmap.formats.lines.BLOCK_BYTES", 20)
    monkeypatch.setattr("dqmap.formats.lines.WIDE_BLOCK_BYTES", 1)
    monkeypatch.setattr("dqmap.formats.lines.MARGIN_BYTES", 3)
    options = {"footer": "END", "comment": "//", "encoding": encoding}
    assert clean("id,name\n1,a\nEND\n" + "// note\n,\n" * 20 + last, options).passed == passed


@pytest.mark.parametrize(
    ("options", "text", "cause"),
    [
        (FIXED, "   1a\n", "header: false"),
        (FIXED, "   1a\nid  name\n", "above the header"),
        (FIXED, "nameid\n", "another order"),
        (FIXED, "id  name\n   1a\nnameid\n", "another order"),
        (BARE, "", "zero bytes"),
        ({"extra_columns": "fail"}, "id,name,x\n1,a,b\n", "extra_columns: keep|drop|fail"),
        ({}, "1,a\nid,name\n2,b\n", "above the header"),
        ({}, "\n \n", "no header"),
    ],
)
def test_unreadable(options, text, cause):
    [error] = clean(text, options).errors
    assert cause in error.message


@pytest.mark.parametrize(
    "options",
    [
        {"format": "fixed"},
        {"widths": {"id": 0, "name": 2}},
        {"widths": {"id": "1-4", "name": "4-6"}},
        {"widths": {"id": 4, "nmae": 6}},
        FIXED | {"delimiter": ","},
        {"delimiter": '"'},
        {"quote": "''"},
        {"encoding": "utf-9"},
        {"encoding": "hex"},
        {"footer": "("},
        {"footer": "a{99999999999}"},
        {"skip_lines": -1},
    ],
)
def test_a_wrong_option_is_a_mistake_in_the_rules(options):
    with pytest.raises(dqmap.DqmapError, match="input") as caught:
        clean("id,name\n", options)
    assert caught.value.exit_status == 2


def test_the_record_size_limit():
    rules = {"columns": ID_NAME}
    assert dqmap.check(write("in.csv", f"id,name\n1,{'x' * (MAX_RECORD - 2)}\r\n2,b\n"), rules).records["clean"] == 2
    [error] = dqmap.check(write("in.csv", f"id,name\n1,{'x' * (MAX_RECORD - 1)}\r\n2,b\n"), rules).errors
    assert "limit of 16 MiB" in error.message


def test_the_column_limit():
    def file_of(width):
        return write("in.csv", ",".join(f"c{n}" for n in range(width)) + "\n" + "1," * (width - 1) + "1\n")

    rules = {"input": {"extra_columns": "drop"}, "columns": {"c0": {}}}
    assert dqmap.check(file_of(MAX_COLUMNS), rules).passed
    assert "the limit is 20,000" in dqmap.check(file_of(MAX_COLUMNS + 1), rules).errors[0].message
    assert "the limit is 20,000" in dqmap.check(write("in.csv", "c0" + "," * MAX_COLUMNS), rules).errors[0].message


def test_the_split_limit(monkeypatch):
    monkeypatch.setattr("dqmap.formats.source.MAX_SPLITS", 4)
    assert len(clean("id,name\n1,a\n", {}, split_size=3).splits) == 4
    with pytest.raises(dqmap.DqmapError, match="over 4 splits; use 3 or more") as caught:
        clean("id,name\n1,a\n", {}, split_size=2)
    assert caught.value.exit_status == 2


def test_the_title_limit():
    assert clean("title\n" * (MAX_TITLE_LINES - 1) + "id,name\n1,a\n", {}).passed
    assert "first 1,000 lines" in clean("title\n" * MAX_TITLE_LINES + "id,name\n1,a\n", {}).errors[0].message


def check_with(rules):
    return dqmap.check(write("in.csv", "id\n1\n"), write("rules.yaml", rules))


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("", "is empty"),
        ("# columns: {id: int}\n", "is empty"),
        ("columns:\n  id:\n    type:\u00a0int\n    min: 1\n", "no-break spaces"),
        (f"gates: [{{metric: clean, max: {'9' * 5000}}}]", "100 characters"),
    ],
    ids=range(4),
)
def test_a_spoiled_rules_file(rules, message):
    with pytest.raises(dqmap.DqmapError, match=message) as caught:
        check_with(rules)
    assert caught.value.exit_status == 2


def test_a_length_past_64_bits():
    assert check_with(f"columns: {{id: {{max_length: {10**30}}}}}").passed


def test_the_rules_size_limit():
    rules = "columns: {id: {}}\n#".ljust(config.MAX_BYTES, "x")
    assert check_with(rules).passed
    with pytest.raises(dqmap.DqmapError, match="limit of 16 MiB"):
        check_with(rules + "x")


@pytest.mark.parametrize(("levels", "message"), [(5, "unknown key"), (6, "1,000,000 values"), (40, "1,000,000 values")])
def test_the_alias_limit(levels, message):
    tiers = [f"t{n}: &t{n} [{', '.join([f'*t{n - 1}' if n else 'x'] * 10)}]\n" for n in range(levels)]
    with pytest.raises(dqmap.DqmapError, match=message):
        check_with("".join(tiers))


@pytest.mark.parametrize(("depth", "message"), [(64, "expected keys"), (65, "limit of 64"), (100_000, "nest")])
def test_the_nesting_limit(depth, message):
    with pytest.raises(dqmap.DqmapError, match=message):
        check_with("columns: " + "[" * depth + "]" * depth)


def test_aliases_count_toward_the_nesting_limit():
    chain = "".join(f"t{n}: &t{n} [{f'*t{n - 1}' if n else ''}]\n" for n in range(1200))
    with pytest.raises(dqmap.DqmapError, match="limit of 64"):
        check_with(chain + "columns: {id: {default: *t1199}}")


def test_long_text_counts_toward_the_alias_limit():
    with pytest.raises(dqmap.DqmapError, match="1,000,000 values"):
        check_with(f"columns: {{id: {{in: [&long {'x' * 100_000}{', *long' * 1000}]}}}}")
