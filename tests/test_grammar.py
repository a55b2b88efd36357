"""The reader against a plain statement of the grammar, on random dirty text."""

import os
import random
from collections import Counter

import pytest
from grammar import Grammar
from support import ANY_REJECTS, rows, write

import dqmap
from dqmap.formats import lines, records

SEEDS = range(int(os.environ.get("DQMAP_SEEDS", "40")))
NOISE = [b"a", b"7", b"x y", b" ", b'"', b'"', b'""', b"\n", b"\r\n", b"\r", b"\xc3\xa9", b"\xe9", b"\\", b"#", b"|"]


def dirty_text(rng, grammar, count):
    """Mostly sound records, with noise of every kind in and between them."""
    noise = [*NOISE, *[grammar.delimiter] * 3]
    dirt = rng.choice([0, 0.02, 0.15, 0.6])

    def field():
        text = b"".join(rng.choices(noise, k=rng.randrange(4)))
        if rng.random() < dirt:
            return text
        return rng.choice([b"v%d" % rng.randrange(100), b"", b'"' + text.replace(b'"', b'""') + b'"'])

    def record():
        width = grammar.width if rng.random() > dirt else rng.randrange(5)
        return grammar.delimiter.join(field() for _ in range(width)) + rng.choice([b"\n", b"\n", b"\r\n", b"\r"])

    return b"".join(record() for _ in range(count))[: rng.choice([None, -1])]


def compare(rng, grammar, count, split_sizes):
    names = [f"col{place}" for place in range(grammar.width)]
    separator = grammar.delimiter + b" " * grammar.skip_spaces
    # A sound first row, so that no spare separator is seen.
    top = separator.join(name.encode() for name in names) + b"\n"
    data = top + separator.join([b"v"] * grammar.width) + b"\n" + dirty_text(rng, grammar, count)
    options = {"delimiter": grammar.delimiter.decode(), "escape": grammar.escape.decode(), "nulls": []}
    rules = {
        "input": options | {"comment": grammar.comment.decode()},
        "columns": {name: {} for name in names},
        "gates": ANY_REJECTS,
    }
    expected = list(grammar.read(data, len(top)))
    for split_size in split_sizes:
        result = dqmap.clean(write("in.csv", data), rules, "out", mode="overwrite", split_size=split_size)

        assert [list(row.values()) for row in rows()] == [values for name, *_, values in expected if name == "GOOD"]
        assert [
            (reject["reason"], reject["line"], reject["offset"], reject["raw_bytes"] or reject["raw"].encode())
            for reject in result.rejects.to_pylist()
        ] == [record for record in expected if record[0] not in ("GOOD", "BLANK", "COMMENT")]
        assert result.counters == Counter(name for name, *_ in expected) + Counter(HEADER=1)


def random_grammar(rng, **fixed):
    return Grammar(
        width=(width := rng.randint(1, 3)),
        delimiter=rng.choice([b",", b",", b"\t", b"||", b"|a|"]),
        escape=rng.choice([b"", b"", b"\\"]),
        comment=rng.choice([b"", b"#"]),
        skip_spaces=width > 1 and rng.random() < 0.25,
        **fixed,
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_plain_csv_at_any_split_size(seed):
    rng = random.Random(seed)
    compare(rng, Grammar(width=rng.randint(1, 3)), 8, [None, 1, rng.randint(2, 30)])


@pytest.mark.parametrize("seed", SEEDS)
def test_every_dialect(seed):
    rng = random.Random(seed)
    compare(rng, random_grammar(rng), 300, [None, rng.randint(100, 900)])


@pytest.mark.parametrize("seed", SEEDS)
def test_small_blocks_wrong_guesses_and_the_record_limit(seed, monkeypatch):
    """The sizes are shrunk so that a little text meets every edge that a large file does."""
    rng = random.Random(seed)
    monkeypatch.setattr(lines, "BLOCK_BYTES", rng.randint(1, 200))
    monkeypatch.setattr(lines, "WIDE_BLOCK_BYTES", 1)
    monkeypatch.setattr(lines, "MARGIN_BYTES", rng.randint(2, 10))
    for module in (lines, records):
        monkeypatch.setattr(module, "MAX_RECORD", 150)
    compare(rng, random_grammar(rng, limit=150), 80, [None, rng.randint(10, 90)])
