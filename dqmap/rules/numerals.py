"""The ways in which people write numbers, taken apart into sign, digits and exponent."""

import re
from enum import IntEnum
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dqmap.arrays import Flags, Ints, flags, text_buffers, without
from dqmap.rules.kinds import Notation
from dqmap.rules.shapes import MINUS, SPACE, Shapes, substrings
from dqmap.rules.typed import floats_of, missing

SHORT = 18  # so many digits always fit 64 bits
POWERS = 10 ** np.arange(SHORT + 1)


class Fault(IntEnum):
    NONE = 0
    NOT_A_NUMBER = 1
    AMBIGUOUS = 2
    OTHER_MARK = 3
    TOO_FINE = 4
    TOO_LARGE = 5


def _grammar(mark: bytes, separator: bytes) -> re.Pattern[bytes]:
    first = rb"(?P<by>%b|%b|'|\xe2\x80\x99)" % (separator, SPACE)
    thousands, lakhs = rb"[1-9]\d{0,2}%b\d{3}(?:(?P=by)\d{3})*" % first, rb"[1-9]\d?(?:%b\d\d)+%b\d{3}"
    return re.compile(
        rb"(?:\+|(?P<minus>%b))?(?=%b?\d)(?:(?P<grouped>%b|%b)(?!.*[eE])|\d*)"
        % (MINUS, mark, thousands, lakhs % (separator, separator))
        + rb"(?:%b(?P<fraction>\d*))?(?:[eE](?P<down>[-+]?)(?P<exponent>\d{1,9}))?" % mark
    )


_GRAMMARS = {".": _grammar(rb"\.", b","), ",": _grammar(b",", rb"\.")}
_PLAIN = re.compile(rb"-?[\d.]+(?:[eE][-+]?\d+)?")


class _Form(NamedTuple):
    fault: int
    delicate: bool = False  # a zero at the start, or three at the end, would change the reading
    plain: bool = False  # as a programming language would write it
    negative: bool = False
    fraction: int = 0  # in digits
    exponent: int = 0  # in digits
    exponent_sign: int = 1


@lru_cache(maxsize=1 << 14)
def _form(example: bytes, notation: Notation, whole: bool) -> _Form:
    matches = {mark: match for mark, grammar in _GRAMMARS.items() if (match := grammar.fullmatch(example))}
    delicate = any(match["grouped"] for match in matches.values())
    marks = notation.marks
    if notation.decimal_mark is None and len(matches) == 2 and bool(matches["."]["by"]) != bool(matches[","]["by"]):
        grouping = "." if matches["."]["by"] else ","  # the decimal mark under which this is a thousand and more
        if whole:
            settled = (grouping, notation.delimiter) == (".", ",") or not example.endswith(b"000")
            marks = grouping if settled and grouping in marks else ""
        elif grouping in marks:
            marks = ""
        if not marks:
            return _Form(Fault.AMBIGUOUS, True)
    for mark in marks:
        if match := matches.get(mark):
            plain = mark == "." and bool(_PLAIN.fullmatch(example))
            sizes = len(match["fraction"] or b""), len(match["exponent"] or b"")
            return _Form(Fault.NONE, delicate, plain, bool(match["minus"]), *sizes, -1 if match["down"] == b"-" else 1)
    return _Form(Fault.OTHER_MARK if matches else Fault.NOT_A_NUMBER, delicate)


def _examples(shape: bytes) -> tuple[bytes, ...]:
    """`shape` as it is, ending in three zeros, starting with a zero, and both."""
    rounded = shape[:-3] + b"000" if shape.endswith(b"111") else shape
    return shape, rounded, shape.replace(b"1", b"0", 1), rounded.replace(b"1", b"0", 1)


class Numerals:
    """Each value is ±digits * 10^exponent, unless it has a fault. An array of one entry stands for all values."""

    def __init__(self, text: pa.Array, notation: Notation, *, whole: bool = False) -> None:
        self.shapes = shapes = Shapes(text)
        forms = [_form(shape, notation, whole) for shape in shapes.distinct]
        if any(form.delicate for form in forms):
            forms = [_form(example, notation, whole) for shape in shapes.distinct for example in _examples(shape)]
            offsets, data = text_buffers(self._all_digits)
            zero_led = data.take(offsets[:-1], mode="clip") == ord("0")
            rounded = np.logical_and.reduce([data.take(offsets[1:] - n, mode="clip") == ord("0") for n in (1, 2, 3)])
            self._codes: Ints | None = (0 if shapes.codes is None else 4 * shapes.codes) + 2 * zero_led + rounded
        else:
            self._codes = shapes.codes
        self._forms = dict(zip(_Form._fields, zip(*forms, strict=True), strict=True))
        self.faults, self.negative, self.plain = self._each("fault"), self._each("negative"), self._each("plain")

    def _each(self, field: str) -> NDArray[Any]:
        entries = self._forms[field]
        return np.array(entries[:1]) if len(set(entries)) == 1 else np.array(entries).take(self._codes)  # type: ignore[arg-type]

    @cached_property
    def _all_digits(self) -> pa.Array:
        return self.shapes.only_digits()

    def digits_and_exponent(self) -> tuple[pa.Array, Ints]:
        digits, exponent = self._all_digits, -self._each("fraction")
        if (sizes := self._each("exponent")).any():
            ends = _lengths(digits)
            written = _integers(substrings(digits, ends - sizes, ends), sizes == 0)
            digits, exponent = (
                substrings(digits, 0 * ends, ends - sizes),
                exponent + written * self._each("exponent_sign"),
            )
        return digits, exponent

    def scaled(self, scale: int, precision: int) -> tuple[Ints, Ints, Ints]:
        """Each value * 10^scale as the low and high halves of a 128-bit integer, and its fault."""
        digits, exponent = self.digits_and_exponent()
        shift, sound = exponent + scale, self.faults == Fault.NONE
        lengths, (offsets, data) = _lengths(digits), text_buffers(digits)
        room = np.array(min(precision, SHORT), np.int8)
        if precision > SHORT and len(data):  # one more digit fits if the first is not 9, as in nanoseconds since 1970
            room = room + (data.take(offsets[:-1], mode="clip") < ord("9"))
        short = sound & (lengths + np.maximum(shift, 0) <= room) & (shift >= -SHORT)
        low, faults = _integers(digits, ~short), np.full(len(digits), self.faults, np.int8)
        if shift.max() > 0:
            low = low * POWERS.take(shift, mode="clip")
        if shift.min() < 0:
            low, lost = np.divmod(low, POWERS.take(-shift, mode="clip"))
            faults[short & (lost != 0)] = Fault.TOO_FINE
        if self.negative.any():
            low = np.where(self.negative, -low, low)
        high = low >> 63
        if len(rows := np.flatnonzero(sound & ~short)):
            low, (shift, negative) = low.copy(), (np.broadcast_to(a, len(low))[rows] for a in (shift, self.negative))
            low[rows], high[rows], faults[rows] = _long(digits.take(rows), shift, negative, precision)
        return low, high, faults


def nearest_floats(text: pa.Array, notation: Notation) -> tuple[NDArray[Any], Ints]:
    """Each value, or NaN; and its fault."""
    numerals = Numerals(text, notation)
    faults, null = np.full(len(text), numerals.faults, np.int8), missing(text)
    if not (numerals.plain | (faults != Fault.NONE) | null).all():
        digits, exponent = numerals.digits_and_exponent()
        sign, power = signs(np.broadcast_to(numerals.negative, len(text))), pa.array(exponent).cast(pa.string())
        text = pc.binary_join_element_wise(sign, digits, "e", power if len(power) > 1 else power[0], "")
    floats = floats_of(without(text, (faults != Fault.NONE) | null)) + 0.0  # which makes -0 the same key as 0
    faults[np.isinf(floats)] = Fault.TOO_LARGE
    if len(zeros := np.flatnonzero(floats == 0)):
        faults[zeros[flags(pc.match_substring_regex(text.take(zeros), "^[^eE]*[1-9]"))]] = Fault.TOO_FINE
    floats[faults != Fault.NONE] = np.nan
    return floats, faults


def signs(negative: Flags) -> pa.Array:
    return pa.array(["", "-"]).take(negative.astype(np.int8))


def _long(digits: pa.Array, shift: Ints, negative: Flags, precision: int) -> tuple[Ints, Ints, Ints]:
    bare = pc.ascii_rtrim(digits, "0")
    shift = shift + _lengths(digits) - _lengths(bare)
    bare = pc.ascii_ltrim(bare, "0")
    shift[_lengths(bare) == 0] = 0
    faults = np.select([shift < 0, _lengths(bare) + shift > precision], [Fault.TOO_FINE, Fault.TOO_LARGE])
    zeros = pc.binary_repeat("0", np.where(faults, 0, shift))
    text = pc.binary_join_element_wise(signs(negative), "0", without(bare, faults != 0), zeros, "")
    halves = np.frombuffer(text.cast(pa.decimal128(38)).buffers()[1], np.int64, 2 * len(text))
    return halves[::2], halves[1::2], faults


def _lengths(text: pa.Array) -> Ints:
    offsets, _ = text_buffers(text)
    return offsets[1:] - offsets[:-1]


def _integers(digits: pa.Array, skipped: Flags) -> Ints:
    """0 where skipped."""
    numbers = without(digits, skipped | np.zeros(len(digits), bool)).cast(pa.int64())
    return np.asarray((numbers.fill_null(0) if numbers.null_count else numbers).to_numpy())
