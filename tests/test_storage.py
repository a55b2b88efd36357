"""URIs of the stores that have no server here. Their file systems are stand-ins, so nothing is contacted."""

from types import SimpleNamespace

import pytest
from pyarrow import fs

from dqmap import storage
from dqmap.formats.files import InputFile
from dqmap.storage import Location

BLOB, LAKE = "shop.blob.core.windows.net", "shop.dfs.core.windows.net"


@pytest.mark.parametrize(
    ("root", "top", "name", "path"),
    [
        ("s3://key:secret@lake/", "lake", "s3://lake/", "lake/a/b"),
        ("hdfs://me@north:8020/", "/", "hdfs://north:8020/", "/a/b"),
        (f"abfs://{BLOB}/", "", f"abfs://{BLOB}/", "a/b"),
        (f"abfss://raw:secret@{LAKE}/", "raw/", f"abfss://raw@{LAKE}/", "raw/a/b"),
    ],
)
def test_a_uri_keeps_its_store_and_loses_its_login(root, top, name, path, monkeypatch):
    """`top` is the path that Arrow gives for `root`."""
    monkeypatch.setattr(storage, "_file_system", lambda root: (None, top))
    location = Location.of(root + "a/b/")

    assert (location.name, location.identity, location.path) == (name + "a/b/", name + "a/b", path)
    assert Location.of(root + "c").on_same_store(location.identity).path == path
    assert location.on_same_store("s3://lakeside/a") is None


def test_a_listing_may_be_more_exact_than_a_lookup(monkeypatch):
    def info(nanoseconds):
        return fs.FileInfo("lake/a", fs.FileType.File, size=1, mtime_ns=nanoseconds)

    store = SimpleNamespace(get_file_info=lambda path: info(5_000_000_000))
    monkeypatch.setattr(storage, "_file_system", lambda root: (store, "lake"))
    listed = [InputFile.of(Location.of("s3://lake/a"), info(time)) for time in (5_678_000_000, 4_678_000_000)]

    assert [file.has_changed() for file in listed] == [False, True]
