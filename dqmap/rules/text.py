"""Text kernels with cheap guards in front, for the usual case where there is nothing to do."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqmap.arrays import Flags, flags, text_buffers, text_bytes
from dqmap.config import Invalid


def is_ascii(text: pa.Array) -> bool:
    return bool(text_bytes(text).max(initial=0) < 0x80)


def has_byte(text: pa.Array, first: str, last: str) -> bool:
    """Whether any byte lies in this range."""
    return bool((text_bytes(text) - np.uint8(ord(first))).min(initial=255) <= ord(last) - ord(first))


def trimmed(text: pa.Array) -> pa.Array:
    """Without the spaces at either end, no-break ones too. It is `text` itself if there are none."""
    data = text_bytes(text).view(np.int8)  # signed, so that one comparison finds spaces and non-ASCII
    if data.min(initial=127) > ord(" "):
        return text
    offsets, whole = text_buffers(text)
    edges = whole.view(np.int8)
    if min(edges.take(offsets[:-1], mode="clip").min(), edges.take(offsets[1:] - 1, mode="clip").min()) > ord(" "):
        return text
    bare = pc.utf8_trim_whitespace(text)
    return text if len(text_bytes(bare)) == len(data) and not text.null_count else bare


def matches_any(text: pa.Array, markers: Sequence[str]) -> Flags:
    offsets, data = text_buffers(text)
    lengths, encoded = offsets[1:] - offsets[:-1], [marker.encode() for marker in markers if marker]
    found: Flags = lengths == 0 if "" in markers else np.zeros(len(text), bool)
    if not encoded or not len(data):
        return found
    is_likely = np.zeros(256, bool)  # by a value's length and last byte
    is_likely[[(16 * len(marker) + marker[-1]) & 0xFF for marker in encoded]] = True
    signs = 16 * lengths.astype(np.uint8) + data.take(offsets[1:] - 1, mode="clip")
    if len(rows := np.flatnonzero(is_likely.take(signs) & (lengths <= max(map(len, encoded))) & (lengths > 0))):
        found[rows] = flags(pc.is_in(text.take(rows), pa.array(markers, pa.string())))
    return found


def checked_pattern(pattern: str) -> str:
    try:
        pc.match_substring_regex(pa.array([""]), pattern)
    except pa.ArrowInvalid as error:
        raise Invalid(f"{error}. Patterns use RE2, which has no look-around or back-references") from None
    return pattern
