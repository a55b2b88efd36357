"""JSON's grammar, applied to many texts at once."""

import json
import re
from collections.abc import Callable
from itertools import accumulate

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dqmap.arrays import Flags, Ints, arrow_flags, flags, text_buffers, text_bytes
from dqmap.formats.marks import first_come

MAX_DEPTH = 200
PATTERN_BYTES = 4 << 10
QUOTE, BACKSLASH, SPACE = b'"\\ '
NOT_JSON = "is not valid JSON"

Bytes = NDArray[np.uint8]

_GAP = r"[ \t\r\n]*"
_HEX = "[0-9a-fA-F]"
_CODE_POINT = rf"[0-9a-cefA-CEF]{_HEX}{{3}}|[dD][0-7]{_HEX}{{2}}|[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}}"
_STRING = rf'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u(?:{_CODE_POINT}))*"'
SCALAR = rf"(?:{_STRING}|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?|true|false|null)"
_ANY_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')


def _listed(opening: str, item: str, closing: str) -> str:
    return rf"\{opening}{_GAP}(?:{item}{_GAP}(?:,{_GAP}{item}{_GAP})*)?\{closing}"


def _object(depth: int) -> str:
    return _listed("{", f"{_STRING}{_GAP}:{_GAP}{_value(depth)}", "}")


def _value(depth: int) -> str:
    return f"(?:{SCALAR}|{_object(depth - 1)}|{_listed('[', _value(depth - 1), ']')})" if depth else SCALAR


def doubtful(texts: pa.Array, grammar: Callable[[int], str] = _value) -> Ints:
    """The places of the binary `texts` that no pattern shows to be valid. Those need a closer look."""
    places = np.arange(len(texts))
    for depth in range(4):
        # A pattern grows fourfold with each level of nesting, so it is compiled only for enough bytes to repay that.
        if len(text_bytes(texts)) >= PATTERN_BYTES << 2 * depth and (depth or grammar is not _value):
            others = np.flatnonzero(~flags(pc.match_substring_regex(texts, rf"\A{_GAP}{grammar(depth)}{_GAP}\z")))
            places, texts = places[others], texts.take(others)
    return places


def faults(texts: pa.Array) -> dict[int, str]:
    """Why each of `texts` that is not one JSON object is not, by its place. They are binary, and valid UTF-8."""
    places = doubtful(texts, _object)
    found = zip(places.tolist(), map(fault, texts.take(places).view(pa.string()).to_pylist()), strict=True)
    return {place: why for place, why in found if why}


def fault(text: str) -> str | None:
    """Why `text` is not one JSON object, in words that hold nothing from it."""
    if text.count("[") + text.count("{") > MAX_DEPTH:
        steps = (1 if bracket in "[{" else -1 for bracket in re.findall(r"[][{}]", _ANY_STRING.sub("", text)))
        if max(accumulate(steps), default=0) > MAX_DEPTH:
            return f"is nested deeper than the limit of {MAX_DEPTH} levels"
    try:
        value = _CHECKER.decode(text)
        if "\\ud" in text or "\\uD" in text:
            json.dumps(_PAIRS.decode(text), ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        why = "more follows the value" if error.msg == "Extra data" else error.msg.lower().removesuffix(" at")
        return f"{NOT_JSON}: {why} at character {error.pos + 1}"
    except UnicodeEncodeError:
        return "holds a \\u escape that is only half of a character"
    except FloatingPointError:
        return "holds NaN or Infinity, which JSON does not have; write null"
    return None if isinstance(value, dict) else "is not a JSON object"


def _refuse_constant(name: str) -> None:
    raise FloatingPointError


_CHECKER = json.JSONDecoder(parse_int=len, parse_float=len, parse_constant=_refuse_constant)
_PAIRS = json.JSONDecoder(parse_int=len, parse_float=len, object_pairs_hook=list)  # loses no repeated key's value


def find_escapes(text: Bytes) -> Ints:
    """The backslashes that escape the next byte."""
    found = np.flatnonzero(text[:-1] == BACKSLASH)
    return found[first_come(found, found + 2)]


def quote_flags(text: Bytes, escapes: Ints) -> Flags:
    """The bytes that open or close a string."""
    is_quote: Flags = text == QUOTE
    is_quote[escapes + 1] = False
    return is_quote


def opens_nested(text: Bytes) -> Flags:
    return text | 0x20 == ord("{")  # type: ignore[no-any-return]  # that bit turns a bracket into a brace


def brackets(text: Bytes) -> Ints:
    folded = text | 0x20
    folded -= ord("{")
    folded &= 0xFD  # `}` is two past `{`
    return np.flatnonzero(folded == 0)


def find_brackets(text: Bytes, quotes_before: Callable[[Ints], Ints]) -> tuple[Ints, Flags, Ints]:
    """The brackets and braces outside strings: where each is, whether it opens, and the depth after it."""
    places = brackets(text)
    places = places[quotes_before(places) & 1 == 0]
    opens = opens_nested(text.take(places))
    return places, opens, np.cumsum(2 * opens.view(np.int8) - 1)


def skip_spaces(text: Bytes, places: Ints, step: int) -> Ints:
    """From each of `places`, the nearest byte forwards (1) or backwards (-1) that is no space. There must be one."""
    is_space = text.take(places) <= SPACE
    if not is_space.any():
        return places
    places = places + is_space if step > 0 else places - is_space
    padded = np.flatnonzero(text.take(places) <= SPACE)
    for _ in range(16):  # enough for ordinary indentation
        if not len(padded):
            return places
        places[padded] += step
        padded = padded[text.take(places[padded]) <= SPACE]
    solid = np.flatnonzero(text > SPACE)
    places[padded] = solid[np.searchsorted(solid, places[padded] + (step < 0)) - (step < 0)]
    return places


def unescaped(strings: pa.Array) -> pa.Array:
    """The text that each string's content stands for."""
    quoted = pc.binary_join_element_wise('"', strings, '",', "")
    return pa.array(json.loads(b"[" + text_bytes(quoted)[:-1].tobytes() + b"]"), pa.string())


def escaped(strings: pa.Array) -> pa.Array:
    """Each text as it is written between quotes."""
    data = text_bytes(strings)
    for byte in sorted(set(data[(data < SPACE) | (data == QUOTE) | (data == BACKSLASH)].tobytes()), reverse=True):
        strings = pc.replace_substring(strings, chr(byte), json.dumps(chr(byte))[1:-1])  # the backslash comes first
    return strings


def compact(values: pa.Array) -> pa.Array:
    """Valid JSON values without their layout."""
    data, offsets = text_bytes(values), text_buffers(values)[0]
    if not (is_space := data <= SPACE).any():
        return values
    is_space &= ~np.logical_xor.accumulate(quote_flags(data, find_escapes(data)))
    offsets = offsets - offsets[0]
    offsets -= np.searchsorted(np.flatnonzero(is_space), offsets).astype(np.int32)
    valid = arrow_flags(flags(values.is_valid())).buffers()[1]
    return pa.Array.from_buffers(values.type, len(values), [valid, *map(pa.py_buffer, (offsets, data[~is_space]))])
