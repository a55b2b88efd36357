"""Compressed files and zip archives, read as streams."""

import io
import re
import struct
import zipfile
import zlib
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, BinaryIO

import pyarrow as pa

from dqmap.errors import UnreadableFile

SUFFIXES = (".gz", ".gzip", ".bz2", ".zst", ".zstd", ".xz", ".zip")
MAGIC_BYTES = 16
_READ_AHEAD_BYTES = 2 << 20  # a smaller read is only a look at the top of the file

_MAGIC = {
    "gzip": rb"\x1f\x8b",
    "bz2": rb"BZh\d(1AY&SY|\x17rE8P\x90)",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "xz": rb"\xfd7zXZ\0",
    "zip": rb"PK(\x03\x04|\x05\x06|\x07\x08)",
}
_OPENINGS = (b"\x1f\x8b", b"BZh", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"PK\x03\x04")
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "[Content_Types].xml", "META-INF/manifest.xml"}
_JUNK = re.compile(r"(^|/)(\.[^./]|__MACOSX/|_SUCCESS$|_(common_)?metadata$|~\$|thumbs\.db$|desktop\.ini$)", re.I)
_LOCAL_HEADER = struct.Struct("<26xHH")  # the sizes of the name and extra field that follow it


def codec_of(start: bytes) -> str | None:
    return next((codec for codec, magic in _MAGIC.items() if re.match(magic, start)), None)


def is_stub(start: bytes) -> bool:
    """Whether these are all the bytes of an archive that was cut off too early for `codec_of` to tell."""
    return 0 < len(start) < MAGIC_BYTES and any(opening.startswith(start[: len(opening)]) for opening in _OPENINGS)


def members(archive: BinaryIO) -> list[zipfile.ZipInfo] | None:
    """The files in a zip archive, by name, without what systems add to one. None if it is a workbook."""
    try:
        with zipfile.ZipFile(archive) as directory:
            entries = directory.infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise damaged(error) from None
    if is_workbook(entries):
        return None
    files = [entry for entry in entries if not entry.is_dir() and not _JUNK.search(entry.filename)]
    if not files:
        raise UnreadableFile("the archive holds no file")
    if len({entry.filename for entry in files}) < len(files):
        raise UnreadableFile("the archive holds two files of one name; ask for it again")
    return sorted(files, key=lambda entry: entry.filename)


def is_workbook(entries: list[zipfile.ZipInfo]) -> bool:
    return any(entry.filename in _WORKBOOK_PARTS for entry in entries)


def open_member(archive: BinaryIO, member: zipfile.ZipInfo) -> BinaryIO:
    """Unlike `ZipFile.open`, this does not read the archive's whole directory again for each member."""
    if member.flag_bits & 1:
        raise UnreadableFile("it is protected by a password; unpack it first")
    try:
        archive.seek(member.header_offset)
        archive.read(sum(_LOCAL_HEADER.unpack(archive.read(_LOCAL_HEADER.size))))
        return _Unpacking(zipfile.ZipExtFile(archive, "r", member), archive)  # type: ignore[return-value]
    except NotImplementedError:
        raise UnreadableFile("its zip compression method is not supported; unpack it first") from None
    except (struct.error, ValueError) as error:
        raise damaged(error) from None


def decompressed(stream: BinaryIO, codec: str) -> BinaryIO:
    if codec == "xz":
        import lzma

        return _Unpacking(lzma.LZMAFile(stream), stream)  # type: ignore[return-value]
    return _Unpacking(pa.CompressedInputStream(stream, codec), stream)  # type: ignore[return-value]


def damaged(error: Exception | None = None) -> UnreadableFile:
    return UnreadableFile(
        f"the archive is cut off or damaged ({str(error or '') or 'it ends early'}); ask for it again"
    )


class ReadAhead:
    """Unpacks the next chunk on another core while this one is worked on. A read may give more or less than asked."""

    def __init__(self, stream: BinaryIO) -> None:
        self.stream, self.pool, self.largest = stream, ThreadPoolExecutor(1), 0
        self.coming: Future[bytes] | None = None

    def read(self, size: int) -> bytes:
        data = self.coming.result() if self.coming else self.stream.read(size)
        self.largest = max(self.largest, size)
        if self.largest >= _READ_AHEAD_BYTES:
            self.coming = self.pool.submit(self.stream.read, self.largest)
        return data

    def close(self) -> None:
        self.pool.shutdown()
        self.stream.close()


class _Unpacking(io.BufferedIOBase):
    """Tells damage, which makes one file unreadable, from a failing disk, which breaks the run."""

    def __init__(self, content: Any, source: BinaryIO) -> None:
        self.content, self.source = content, source

    def readable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        if size is None or size < 0:
            return b"".join(iter(lambda: self.read(1 << 20), b""))
        from lzma import LZMAError

        try:
            return bytes(self.content.read(size))
        except (OSError, EOFError, zipfile.BadZipFile, zlib.error, LZMAError) as error:
            if getattr(error, "errno", None):
                raise
            raise damaged(error) from None

    def close(self) -> None:
        self.content.close()
        self.source.close()
        super().close()
