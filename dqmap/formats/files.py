"""From INPUT arguments to files."""

import glob
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import BinaryIO
from zipfile import ZipInfo

import pyarrow as pa
from pyarrow.fs import FileInfo, FileType

from dqmap.errors import UnreadableFile, UsageError
from dqmap.formats import archives
from dqmap.storage import Location

# Not .xls or .txt: such names are given to every kind of content.
_FORMATS = {
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".ods"), "xlsx"),
    ".json": "json",
    ".parquet": "parquet",
}
_HIDDEN = ("_", ".", "~$")  # the last is the lock file beside an open workbook
_PART = re.compile(r"(^|/)part-[mr]-\d{5,}-\d{8}T\d+-\w+\.(jsonl|csv)\Z")

Address = str | os.PathLike[str] | Location


@dataclass(frozen=True)
class InputFile:
    """A file, or one member of the zip archive at `location`."""

    location: Location
    stored_size: int
    modified: int | None  # nanoseconds
    member: ZipInfo | None = None
    fault: str = ""  # why it is an archive that cannot be listed

    @classmethod
    def of(cls, location: Location, info: FileInfo) -> "InputFile":
        modified = info.mtime_ns
        if modified and not location.is_local:  # a store's listing may give fractions of a second, and its HEAD none
            modified -= modified % 10**9
        return cls(location, info.size, modified)

    @property
    def name(self) -> str:
        return f"{self.location.name}/{self.member.filename}" if self.member else self.location.name

    @property
    def size(self) -> int:
        return self.member.compress_size if self.member else self.stored_size

    @property
    def is_part(self) -> bool:
        """Whether it is named as the text parts that dqmap writes."""
        return bool(_PART.search(self.name))

    @cached_property
    def named_format(self) -> str | None:
        """What the name says, under any compression suffix."""
        stem, suffix = os.path.splitext(self.name.lower())  # noqa: PTH122
        return _FORMATS.get(PurePosixPath(stem).suffix if suffix in archives.SUFFIXES else suffix)

    @property
    def codec(self) -> str | None:
        """Set if the content must be unpacked, and so can be read only from its start."""
        return "zip" if self.member else None if self._compression == "zip" else self._compression

    @cached_property
    def _compression(self) -> str | None:
        """Told by content, since browsers and transfer tools unpack files without renaming them."""
        is_named_so = self.name.lower().endswith(archives.SUFFIXES)
        if self.named_format and not is_named_so:
            return None
        with self._stored() as stream:
            start = stream.read(archives.MAGIC_BYTES)
        if not (codec := archives.codec_of(start)) and is_named_so and archives.is_stub(start):
            raise archives.damaged()
        return codec

    def stream(self) -> BinaryIO:
        """The content from its start, decompressed. Reading raises `UnreadableFile` if an archive is damaged."""
        codec = self._compression
        return archives.decompressed(self._stored(), codec) if codec and codec != "zip" else self._stored()

    def seekable(self) -> pa.NativeFile:
        """The content, for formats that are not read in order. If it is compressed, it is unpacked to disk."""
        if not self.codec:
            return self._stored()
        with self.stream() as stream, tempfile.NamedTemporaryFile(prefix="dqmap-") as copy:
            shutil.copyfileobj(stream, copy)
            copy.flush()
            return pa.OSFile(copy.name)

    def start(self, size: int) -> bytes:
        with self.stream() as stream:
            return stream.read(size)

    def unpacked(self) -> list["InputFile"]:
        """Its members if it is a zip archive, or else itself."""
        try:
            if self._compression == "zip":
                with self._stored() as archive:
                    if members := archives.members(archive):
                        return [replace(self, member=member) for member in members]
        except UnreadableFile as error:
            return [replace(self, fault=str(error))]
        except PermissionError:
            pass  # reported with the other unreadable files, when it is opened
        return [self]

    def has_changed(self) -> bool:
        now = InputFile.of(self.location, self.location.info())
        return (now.stored_size, now.modified) != (self.stored_size, self.modified)

    def _stored(self) -> BinaryIO:
        if self.fault:
            raise UnreadableFile(self.fault)
        file: BinaryIO = self.location.open()
        return archives.open_member(file, self.member) if self.member else file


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
    return [member for file in files.values() for member in file.unpacked()]


def matching_files(location: Location) -> Iterator[InputFile]:
    """The file at `location`, the files under it, or the files that it matches as a glob."""
    info = location.info()
    if info.type == FileType.NotFound and glob.has_magic(location.name):
        parts = location.name.split("/")
        fixed = next(place for place, part in enumerate(parts) if glob.has_magic(part))
        pattern = parts[fixed:]
        folder = replace(location, name="/".join(parts[:fixed]), path=location.path.rsplit("/", len(pattern))[0] or "/")
        if folder.info().type != FileType.File:
            yield from sorted(_walk(folder, pattern), key=lambda file: file.location.path.split("/"))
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
        hidden = name.startswith(_HIDDEN) and not first.startswith(name[0])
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
