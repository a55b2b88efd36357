"""From INPUT arguments to files."""

import glob
import os
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import BinaryIO

import pyarrow as pa
from pyarrow.fs import FileInfo, FileType

from dqmap.errors import UsageError
from dqmap.storage import Location

_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}

Address = str | os.PathLike[str] | Location


@dataclass(frozen=True)
class InputFile:
    location: Location
    size: int
    modified: int | None  # nanoseconds

    @classmethod
    def of(cls, location: Location, info: FileInfo) -> "InputFile":
        return cls(location, info.size, info.mtime_ns)

    @property
    def name(self) -> str:
        return self.location.name

    @property
    def codec(self) -> str | None:
        return _CODECS.get(PurePosixPath(self.name).suffix.lower())

    def stream(self) -> BinaryIO:
        """The content from its start, decompressed."""
        file = self.location.open()
        return pa.CompressedInputStream(file, self.codec) if self.codec else file  # type: ignore[no-any-return]

    def has_changed(self) -> bool:
        info = self.location.info()
        return (info.size, info.mtime_ns) != (self.size, self.modified)


def find_files(addresses: Sequence[Address], spool: Callable[[], Location]) -> list[InputFile]:
    """The files that `addresses` name, in order, each once. A pipe is copied to `spool`, to be read again."""
    files: dict[str, InputFile] = {}
    for address in addresses:
        location = Location.of(address)
        found = [_spooled(location, spool())] if _is_pipe(location) else list(matching_files(location))
        if not found:
            raise UsageError(f"{location}: no such file, or no file in it or matching it")
        for file in found:
            files.setdefault(file.location.identity, file)
    return list(files.values())


def matching_files(location: Location) -> Iterator[InputFile]:
    """The file at `location`, the files under it, or the files that it matches as a glob."""
    info = location.info()
    if info.type == FileType.NotFound and glob.has_magic(location.name):
        parts = location.name.split("/")
        fixed = next(place for place, part in enumerate(parts) if glob.has_magic(part))
        pattern = parts[fixed:]
        folder = replace(location, name="/".join(parts[:fixed]), path=location.path.rsplit("/", len(pattern))[0] or "/")
        yield from _walk(folder, pattern)
    elif info.type == FileType.Directory:
        yield from _walk(location, ["*"])
    elif info.is_file:
        yield InputFile.of(location, info)


def _walk(folder: Location, pattern: list[str]) -> Iterator[InputFile]:
    first, rest = pattern[0], pattern[1:]
    if first == "**":
        yield from _walk(folder, rest or ["*"])
        first, rest = "*", pattern
    for name, info in folder.entries().items():
        hidden = name.startswith(("_", ".")) and not first.startswith(name[0])
        if hidden or not fnmatchcase(name, first):
            continue
        child = folder / name if folder.name else replace(folder / name, name=name)
        if info.type == FileType.Directory:
            yield from _walk(child, rest or ["*"])
        elif info.is_file and not rest:
            yield InputFile.of(child, info)


def _is_pipe(location: Location) -> bool:
    return location.name == "-" or (location.is_local and Path(location.path).is_fifo())


def _spooled(pipe: Location, copy: Location) -> InputFile:
    with copy.create() as sink:
        if pipe.name == "-":
            shutil.copyfileobj(sys.stdin.buffer, sink)
        else:
            with Path(pipe.path).open("rb") as source:
                shutil.copyfileobj(source, sink)
    return InputFile.of(replace(copy, name=pipe.name), copy.info())
