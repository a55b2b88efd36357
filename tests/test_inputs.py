"""Archives, folders, globs, standard input, and files that cannot be read."""

import bz2
import gzip
import lzma
import tarfile
from pathlib import Path

import pyarrow as pa
import pytest
from support import ANY_REJECTS, cli, cli_json, rows, write, zipped

import dqmap

RULES = {"columns": {"id": {"type": "int", "required": True}, "qty": {"type": "int"}}, "gates": ANY_REJECTS}
YAML = "columns: {id: {type: int, required: true}, qty: {type: int}}\n"
TEXT = ("id,qty\n" + "".join(f"{n},{n * n % 977}\n" for n in range(3000)) + "x,1\n").encode()


PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    "zip": lambda data: zipped({"in.csv": data}),
}


def ids(folder="out"):
    return [row["id"] for row in rows(folder)]


@pytest.mark.parametrize("suffix", PACKERS)
def test_an_archive_reads_as_its_content(suffix):
    pack = PACKERS[suffix]
    packed = pack(TEXT) if suffix == "zip" else pack(TEXT[:999]) + pack(TEXT[999:])  # as parallel packers write
    for name in (f"in.csv.{suffix}", "no-suffix"):
        result = dqmap.clean(write(name, packed), RULES, "out", split_size=100, mode="overwrite")
        assert ids() == list(range(3000))
        assert result.rejects.select(["line", "offset"]).to_pylist() == [{"line": 3002, "offset": len(TEXT) - 4}]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252", "gbk"])
def test_an_archive_of_many_blocks(encoding):
    lines = [f"{n},1,{'é' * (n % 700)}\n" for n in range(40_000)]
    content = "".join(["id,qty,note\n", *lines, "x,1,\n"]).encode(encoding)
    rules, packed = RULES | {"input": {"encoding": encoding}}, gzip.compress(content, 1)
    result = dqmap.clean(write("in.csv.gz", packed), rules, "out")

    assert ids() == list(range(40_000))
    offset = len(content) - (10 if encoding == "utf-16" else 5)
    assert result.rejects.select(["line", "offset"]).to_pylist() == [{"line": 40_002, "offset": offset}]
    assert "cut off" in dqmap.check(write("cut.csv.gz", packed[:-20]), rules).errors[0].message


@pytest.mark.parametrize("suffix", PACKERS)
def test_an_archive_cut_off_anywhere_is_unreadable(suffix):
    packed = PACKERS[suffix](TEXT)
    sizes = [0, 1, 3, 5, 9, 20, len(packed) // 2, len(packed) - 9, len(packed) - 4, len(packed) - 1]
    names = [write(f"{size}.csv.{suffix}", packed[:size]) for size in sizes]
    for rules in (RULES, None):
        result = dqmap.check(names, rules)
        assert [error.file for error in result.errors] == names
        assert all("cut" in error.message for error in result.errors), result.errors
        assert (result.status, result.records["read"]) == ("failed", 0)


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip"])
def test_a_changed_byte_in_an_archive_is_found(suffix):
    packed = bytearray(PACKERS[suffix](TEXT))
    packed[len(packed) // 2] ^= 0x10
    [error] = dqmap.check(write(f"in.csv.{suffix}", packed), RULES).errors
    assert "damaged" in error.message


def test_a_zip_is_a_folder():
    members = {
        "b/2.csv": "qty;id\n1;2\n",
        "1.csv.gz": gzip.compress(b"id,qty\n1,1\n"),
        "c.jsonl": '{"id": 3, "qty": 1}',
    }
    junk = {"__MACOSX/b/._2.csv": "\0\5", ".DS_Store": "\0", "_SUCCESS": "", "b/": ""}
    result = dqmap.clean(write("in.zip", zipped(members | junk)), RULES, "out")
    assert ids() == [1, 2, 3]
    assert [split.file for split, _ in result.splits] == ["in.zip/1.csv.gz", "in.zip/b/2.csv", "in.zip/c.jsonl"]
    assert "holds no file" in dqmap.check(write("junk.zip", zipped(junk))).errors[0].message


def test_an_archive_that_is_not_read_says_to_unpack_it():
    with tarfile.open("in.tar.gz", "w:gz") as archive:
        archive.add(write("in.csv", b"title\n" + TEXT))  # so its header is a line of the archive too
    inner = zipped({"in.csv": TEXT})
    nested = {
        "a.zip": zipped({"b.zip": inner, "c.csv.zip": inner}),
        "d.zip.gz": gzip.compress(inner),
        "e.csv.gz": gzip.compress(gzip.compress(TEXT)),
        "f.xlsx": inner,
    }
    result = dqmap.check(["in.tar.gz", *map(write, nested, nested.values())], RULES)
    assert ["unpack it" in error.message for error in result.errors] == [True] * 6


def test_a_file_that_was_unpacked_or_packed_without_being_renamed():
    assert dqmap.check(write("a.csv.gz", "id,qty\n1,1\n"), RULES).records["clean"] == 1
    assert "true suffix" in dqmap.check(write("b.csv", gzip.compress(TEXT)), RULES).errors[0].message


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        ("in", [1, 2, 3, 4]),
        ("in/", [1, 2, 3, 4]),
        ("in/*.csv", [1, 4]),
        ("in/**/*.csv", [1, 2, 4]),
        ("./in/?/*", [2, 3]),
        ("in/c[1].csv", [4]),
        ("in/_*.csv", [5]),
        (["in/c[1].csv", "in", "./in/a.csv"], [4, 1, 2, 3]),
    ],
)
def test_folders_and_globs(inputs, expected):
    names = ["a.csv", "b/x.csv", "b/y.txt", "c[1].csv", "_old.csv", ".hidden.csv", "_temporary/z.csv", "~$a.xlsx"]
    for number, name in enumerate(names, 1):
        write(f"in/{name}", f"id,qty\n{number},1\n")
    dqmap.clean(inputs, RULES, "out")
    assert ids() == expected


@pytest.mark.parametrize("path", ["none.csv", "none/*.csv", "in/*.tsv", "in/b", "in/a.csv/*"])
def test_a_path_that_matches_nothing(path):
    write("in/b/_SUCCESS", "")
    with pytest.raises(dqmap.DqmapError, match="no such file") as caught:
        dqmap.check([write("in/a.csv", TEXT), path])
    assert caught.value.exit_status == 2


def test_standard_input():
    with Path(write("in.gz", gzip.compress(TEXT))).open("rb") as packed:
        summary = cli_json("clean", "-", "-r", write("r.yaml", YAML), "-o", "out", stdin=packed, status=1)
    assert (summary["splits"][0]["file"], summary["counters"]) == ("-", {"GOOD": 3000, "HEADER": 1, "BAD_ID": 1})
    assert "zero bytes" in cli("check", "-", input="", status=1).output


@pytest.fixture
def landing():
    write("in/1-good.csv", "id,qty\n1,1\n")
    write("in/2-cut.csv.gz", gzip.compress(TEXT * 40)[:-50])
    write("in/3-empty.csv", "")
    write("in/4-joined.csv", TEXT + b"qty,id\n1,2\n")
    write("in/5-lacking.csv", "id\n1\n")
    write("in/6-good.csv", "id,qty\n2,1\n")
    return {"2-cut.csv.gz": "cut off", "3-empty.csv": "zero bytes", "4-joined.csv": "order", "5-lacking.csv": "qty"}


def test_all_unreadable_files_are_named_together(landing):
    shown = " ".join(cli("clean", "in", "-r", write("r.yaml", YAML), "-o", "out", status=1).output.split())
    assert [name for name, cause in landing.items() if name in shown and cause in shown] == list(landing)
    assert not Path("out").exists()


@pytest.mark.parametrize(("most", "passed"), [(None, False), (3, False), (4, True), ("67%", True), ("66%", False)])
def test_skipped_files_need_a_gate_and_leave_nothing(landing, most, passed):
    whole = {"of": ["files", "bad_files"]} if isinstance(most, str) else {}
    gates = [{"metric": "bad_files", "max": most} | whole] if most else []
    rules = {"input": {"bad_files": "skip"}, "columns": {"id": {"type": "int", "unique": True}, "qty": {}}}
    result = dqmap.clean("in", rules | {"gates": gates}, "out", split_size=9000)
    assert [error.file for error in result.errors] == [f"in/{name}" for name in landing]
    assert (result.passed, ids()) == (passed, [1, 2] * passed)
    assert (result.counters, len(result.rejects)) == ({"GOOD": 2, "HEADER": 2}, 0)
