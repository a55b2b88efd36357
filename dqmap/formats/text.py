"""A text file as UTF-8 bytes, whatever its compression and encoding."""

import codecs
import io
from itertools import pairwise
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqmap.arrays import NO_ROWS, Ints, arrow_flags, counter_of, flags, slices, text_buffers
from dqmap.errors import UnreadableFile
from dqmap.formats.archives import ReadAhead
from dqmap.formats.files import InputFile

VALID_UTF8 = (
    r"\A(?:[\x00-\x7f]|[\xc2-\xdf][\x80-\xbf]"
    r"|(?:\xe0[\xa0-\xbf]|[\xe1-\xec\xee\xef][\x80-\xbf]|\xed[\x80-\x9f])[\x80-\xbf]"
    r"|(?:\xf0[\x90-\xbf]|[\xf1-\xf3][\x80-\xbf]|\xf4[\x80-\x8f])[\x80-\xbf]{2})*\z"
)


def _keep_bytes(error: UnicodeError) -> tuple[str | bytes, int]:
    """Carries bytes that do not decode as lone surrogates, so that they spoil only their own record."""
    if isinstance(error, UnicodeDecodeError):
        return "".join(chr(0xDC00 + byte) for byte in error.object[error.start : error.end]), error.end
    raise error


codecs.register_error("dqmap", _keep_bytes)


def can_seek(file: InputFile, encoding: str) -> bool:
    return not file.codec and encoding == "utf-8"


class TextWindow:
    """Reads any range of the text. In a file that cannot seek, no range starts before the previous one."""

    def __init__(self, file: InputFile, encoding: str) -> None:
        self.file, self.encoding = file, encoding
        self.stream = file.stream()
        self.chunks = ReadAhead(self.stream) if file.codec else self.stream
        self.decoder = None if encoding == "utf-8" else codecs.getincrementaldecoder(encoding)("dqmap")
        self.held, self.held_from, self.exhausted = b"", 0, False
        # For another encoding: the file offset of `held`, and the codec that writes no byte-order mark.
        self.origin, self.plain_encoding = 0, encoding

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.chunks.close()

    def read(self, position: int, size: int) -> tuple[bytes, bool]:
        """Up to `size` bytes from `position`, and whether the text ends with them."""
        if can_seek(self.file, self.encoding):
            self.stream.seek(position)
            data = self.stream.read(min(size, self.file.size - position))
            return _without_end_mark(data, len(data) < size)
        passed = position - self.held_from
        if self.decoder:
            self.origin = int(self.file_offsets(np.array([position]))[0])
        chunks, have = [memoryview(self.held)[passed:]], len(self.held) - passed
        while have < size and not self.exhausted:
            chunks.append(memoryview(self._next_chunk(max(size - have, io.DEFAULT_BUFFER_SIZE))))
            have += len(chunks[-1])
        self.held, self.held_from = b"".join(chunks), position
        return _without_end_mark(self.held[:size], have < size)

    def file_offsets(self, positions: Ints) -> Ints:
        """Ascending positions within the latest range, as offsets in the decompressed file."""
        if not self.decoder:
            return positions
        if _is_one_byte_each(self.encoding):
            starts_character = np.frombuffer(self.held, np.int8) >= -0x40
            return self.origin + counter_of(starts_character)(np.minimum(positions - self.held_from, len(self.held)))
        cuts = [0, *(positions - self.held_from).tolist()]
        sizes = [len(self.as_saved(self.held[start:end])) for start, end in pairwise(cuts)]
        return self.origin + np.cumsum(sizes, dtype=np.int64)

    def as_saved(self, data: bytes) -> bytes:
        """A piece of the text as the file holds it."""
        if not self.decoder:
            return data
        text, saved = data.decode("utf-8", "surrogatepass"), b""
        while True:
            try:
                return saved + text.encode(self.plain_encoding)
            except UnicodeEncodeError as error:
                saved += text[: error.start].encode(self.plain_encoding) + bytes([ord(text[error.start]) & 0xFF])
                text = text[error.start + 1 :]

    def _next_chunk(self, size: int) -> bytes:
        try:
            data = self.chunks.read(size)
            self.exhausted = not data
            if not self.decoder:
                return data
            if self.plain_encoding in ("utf-16", "utf-32"):
                self.origin = len("".encode(self.encoding))
                self.plain_encoding += "-le" if data.startswith(b"\xff") else "-be"
            return self.decoder.decode(data, self.exhausted).encode("utf-8", "surrogatepass")
        except UnicodeError as error:
            raise UnreadableFile(f"it is not in the encoding {self.encoding} ({error}); set `encoding`") from None


def _is_one_byte_each(encoding: str) -> bool:
    """Such as cp1252, whose offsets are a count of characters. Any other spends more on one of these."""
    return len("aéあ中한".encode(encoding, "replace")) == 5


def _without_end_mark(data: bytes, final: bool) -> tuple[bytes, bool]:
    """DOS's `copy` and mainframe transfers end a file with Ctrl-Z. As a line end, it leaves offsets as they are."""
    return data[:-1] + b"\n" if final and data.endswith(b"\x1a") else data, final


def not_utf8(data: bytes, starts: Ints, ends: Ints) -> Ints:
    """Which of the ascending pieces `data[start:end]` are not valid UTF-8."""
    if not len(starts):
        return NO_ROWS
    text = np.frombuffer(data, np.uint8, int(ends[-1]))
    if text.max(initial=0) < 0x80:
        return NO_ROWS
    bounds = pa.py_buffer(np.array([0, len(text)], np.int32))
    try:
        pa.Array.from_buffers(pa.string(), 1, [None, bounds, pa.py_buffer(data)]).validate(full=True)
    except pa.ArrowInvalid:
        high = np.flatnonzero(text >= 0x80)
        suspects = np.flatnonzero(np.searchsorted(high, starts) < np.searchsorted(high, ends))
        return suspects[~flags(pc.match_substring_regex(slices(data, starts[suspects], ends[suspects]), VALID_UTF8))]
    return NO_ROWS


def text_and_bytes(raw: pa.Array, window: TextWindow) -> tuple[pa.Array, pa.Array | None]:
    """Records as text, and the exact bytes of those that are not UTF-8."""
    try:
        return raw.cast(pa.string()), None
    except pa.ArrowInvalid:
        offsets, data = text_buffers(raw)
        is_bad = np.zeros(len(raw), bool)
        is_bad[not_utf8(data.tobytes(), offsets[:-1], offsets[1:])] = True
    mask = arrow_flags(is_bad)
    bad = raw.filter(mask).to_pylist()
    readable = pa.array([record.decode(errors="replace") for record in bad], pa.string())
    exact = pa.array(map(window.as_saved, bad), pa.binary())
    return (
        pc.replace_with_mask(raw.view(pa.string()), mask, readable),
        pc.replace_with_mask(pa.nulls(len(raw), pa.binary()), mask, exact),
    )
