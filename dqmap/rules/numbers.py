"""The types that hold numbers."""

from abc import abstractmethod
from contextlib import suppress
from decimal import Context
from decimal import Decimal as PyDecimal
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dqmap.arrays import Flags, Ints, arrow_flags, counter_of, flags, is_number, text_buffers, without
from dqmap.config import Invalid
from dqmap.rules.kinds import POINT, Notation, ValueType
from dqmap.rules.numerals import SHORT, Fault, Numerals, nearest_floats
from dqmap.rules.shapes import from_buffers
from dqmap.rules.typed import floats_of, missing, spelled

if TYPE_CHECKING:
    from dqmap.rules.column_spec import ColumnSpec

MAX_PRECISION = 38
_EXACT_FLOATS = 2**53  # from here on, a float stands for more than one whole number
_FLOAT_DIGITS = 15  # so many always survive a float
_ZERO = pa.scalar(0.0)  # adding it makes -0 the same key as 0
_SET_MARK = "set `input: {decimal_mark: '.'}` or `','`"


class _Number(ValueType):
    noun = "number"
    plain_length: int
    too_fine = "is too close to zero for a float"
    too_large = "is too large for a float"
    hints = (
        (r"\d.*(\p{Sc}|[-)]$)|\p{Sc}.*\d", "for a currency, brackets or a trailing minus, use `repair: money`"),
        (r"^[-+]?[\d.,]+ ?(%|[A-Za-z]+\.?)$", "to drop a unit, use the repair `extract` or `replace`"),
        ("[０-９]", "for full-width digits, use `repair: {normalize: NFKC}`"),
    )

    @abstractmethod
    def _read(self, text: pa.Array, notation: Notation) -> tuple[pa.Array, Ints]:
        """The values and their faults."""

    @abstractmethod
    def _cast(self, plain: pa.Array) -> pa.Array | None:
        """Values of up to `plain_length` digits, minuses and points, by Arrow's cast. None if it would not be exact."""

    def parse(self, text: pa.Array, notation: Notation) -> pa.Array:
        # Arrow's cast reads 0x1F, refuses +5 and fails whole on one bad value, so it gets only the plain ones.
        mark = notation.marks if len(notation.marks) == 1 and self.arrow != pa.int64() else ""
        plain, unusual = _plain(text, mark, self.plain_length)
        count, numbers = np.count_nonzero(unusual), None
        if count <= len(text) // 2:
            with suppress(pa.ArrowInvalid):
                numbers = self._cast(plain)
        if numbers is None:
            return self._read(text, notation)[0]
        if count:
            mask = arrow_flags(unusual)
            return pc.replace_with_mask(numbers, mask, self._read(text.filter(mask), notation)[0])
        return numbers

    def explain(self, values: pa.Array, notation: Notation) -> str | pa.Array:
        if is_number(values.type):
            faults = self._read(spelled(values), POINT)[1]
            faults = np.where(faults, faults, Fault.TOO_LARGE)
        elif values.type == pa.string():
            faults = self._read(values, notation)[1]
        else:
            return f"is not a {self.noun}"
        other_mark = "seems to have a decimal comma; if so, set `input: {decimal_mark: ','}`"
        if notation.decimal_mark:
            other_mark = f"is not a {self.noun} with '{notation.decimal_mark}' as its `decimal_mark`"
        messages = {
            Fault.NOT_A_NUMBER: f"is not a {self.noun}",
            Fault.AMBIGUOUS: f"is ambiguous: its separator may mark decimals or thousands; {_SET_MARK}",
            Fault.OTHER_MARK: other_mark,
            Fault.TOO_FINE: self.too_fine,
            Fault.TOO_LARGE: self.too_large,
        }
        return pa.array([messages.get(fault) for fault in Fault]).take(np.broadcast_to(faults, len(values)))


class _Exact(_Number):
    scale = 0

    def literal(self, text: str, rounding: str | None = None) -> pa.Scalar:
        try:
            step = PyDecimal(1).scaleb(-self.scale)
            text = str(PyDecimal(text).quantize(step, rounding, Context(prec=2 * MAX_PRECISION))) if rounding else text
        except ArithmeticError:
            pass  # the column's own reading takes more spellings, and says what is wrong with the rest
        return super().literal(text)


class Int(_Exact):
    """A whole number of 64 bits, such as `-5`, `+5`, `12.0`, `1.5e3` or `1,234`."""

    key = "int"
    arrow = pa.int64()
    noun = "whole number"
    plain_length = SHORT
    too_fine = "is not a whole number; for fractions, use `type: decimal`"
    too_large = "is too large to read exactly as an int; for a long code, use `type: string`"

    def _cast(self, plain: pa.Array) -> pa.Array:
        return plain.cast(self.arrow)

    def convert(self, values: pa.Array) -> pa.Array:
        if pa.types.is_integer(values.type):
            numbers = values.cast(self.arrow, safe=False)
            return without(numbers, flags(pc.less(numbers, 0))) if values.type == pa.uint64() else numbers
        if pa.types.is_floating(values.type):
            floats = floats_of(values)
            inexact = ~(np.abs(floats) < _EXACT_FLOATS) | (floats != np.rint(floats))
            return without(pa.array(np.where(inexact, 0, floats).astype(np.int64)), inexact)
        return self.parse(spelled(values), POINT) if is_number(values.type) else super().convert(values)

    def _read(self, text: pa.Array, notation: Notation) -> tuple[pa.Array, Ints]:
        low, high, faults = Numerals(text, notation, whole=True).scaled(0, SHORT + 1)
        faults[(faults == Fault.NONE) & (high != low >> 63)] = Fault.TOO_LARGE
        return without(pa.array(low), (faults != Fault.NONE) | missing(text)), faults


class Decimal(_Exact):
    """An exact number with `scale` digits after the point (default 2) and `precision` digits in all.

    The default precision is 18, or 38 if the scale is over 6. A value with more decimals is rejected, never rounded.
    """

    key = "decimal"
    keys = ("scale", "precision")
    plain_length = _FLOAT_DIGITS

    def __init__(self, column: "ColumnSpec") -> None:
        self.scale = 2 if column.scale is None else column.scale
        self.precision = column.precision or (SHORT if self.scale <= 6 else MAX_PRECISION)
        if self.scale > self.precision:
            raise Invalid(f"cannot be more than the `precision`, which is {self.precision}", "scale")
        self.arrow = pa.decimal128(self.precision, self.scale)
        self.too_fine = f"has more than {self.scale} decimals, and is never rounded; raise `scale` to keep them"
        self.too_large = f"has more than {self.precision - self.scale} digits before the point; raise `precision`"

    def _cast(self, plain: pa.Array) -> pa.Array | None:
        return self._from_floats(floats_of(plain))

    def convert(self, values: pa.Array) -> pa.Array:
        type = values.type
        if not is_number(type):
            return super().convert(values)
        if pa.types.is_decimal(type):
            if 0 <= self.scale - type.scale <= self.precision - type.precision:
                return values.cast(self.arrow)
        elif pa.types.is_integer(type) or type == pa.float64():
            converted = self._from_floats(floats_of(values))
            if converted is not None:
                return converted
        return self.parse(spelled(values), POINT)

    def _from_floats(self, floats: NDArray[Any]) -> pa.Array | None:
        """A float stands for the only number of up to 15 digits that gives it. None if some would need more."""
        unit = 10.0**self.scale
        if self.scale > _FLOAT_DIGITS or (np.abs(floats) >= 10.0 ** min(_FLOAT_DIGITS, self.precision) / unit).any():
            return None
        units = np.rint(floats * unit)
        inexact = units / unit != floats
        units[inexact] = 0
        low = units.astype(np.int64)
        return self._array(low, low >> 63, inexact)

    def _read(self, text: pa.Array, notation: Notation) -> tuple[pa.Array, Ints]:
        low, high, faults = Numerals(text, notation).scaled(self.scale, self.precision)
        return self._array(low, high, (faults != Fault.NONE) | missing(text)), faults

    def _array(self, low: Ints, high: Ints, null: Flags) -> pa.Array:
        valid = arrow_flags(~null).buffers()[1] if null.any() else None
        halves = np.empty(2 * len(low), np.int64)
        halves[::2], halves[1::2] = low, high
        return pa.Array.from_buffers(self.arrow, len(low), [valid, pa.py_buffer(halves)])


class Float(_Number):
    """The nearest 64-bit floating-point number. `NaN` and `inf` are rejected."""

    key = "float"
    arrow = pa.float64()
    plain_length = 300  # so short a value cannot overflow or underflow

    def _cast(self, plain: pa.Array) -> pa.Array:
        return pc.add(plain.cast(self.arrow), _ZERO)

    def convert(self, values: pa.Array) -> pa.Array:
        if pa.types.is_decimal(values.type):
            return self.parse(spelled(values), POINT)  # Arrow's cast can miss the nearest float
        if not is_number(values.type):
            return super().convert(values)
        floats = values.cast(self.arrow, safe=False)
        if pa.types.is_integer(values.type):
            return without(floats, flags(pc.not_equal(floats.cast(values.type, safe=False), values)))
        return without(pc.add(floats, _ZERO), ~flags(pc.is_finite(floats)))

    def _read(self, text: pa.Array, notation: Notation) -> tuple[pa.Array, Ints]:
        floats, faults = nearest_floats(text, notation)
        return without(pa.array(floats), np.isnan(floats)), faults


def _plain(text: pa.Array, mark: str, longest: int) -> tuple[pa.Array, Flags]:
    """`text` with a point for `mark`, and null where it holds more than that, digits and a sign; and where that is."""
    offsets, data = text_buffers(text)
    data, offsets = data[offsets[0] : offsets[-1]], offsets - offsets[0]
    lengths = offsets[1:] - offsets[:-1]
    unusual, is_other = lengths > longest, data - np.uint8(ord("0")) > 9
    if mark:
        is_other &= data != ord(mark)
    if is_other.any() and (is_minus := data == ord("-")).any():
        starts = offsets[:-1][lengths > 1]
        is_other[starts[is_minus.take(starts)]] = False
    if np.count_nonzero(is_other) > len(text) // 4:
        unusual |= np.diff(counter_of(is_other)(offsets.astype(np.intp))) > 0
    else:
        unusual[np.searchsorted(offsets, np.flatnonzero(is_other).astype(np.int32), side="right") - 1] = True
    if mark == ",":
        data = data + (data == ord(",")).view(np.uint8) * np.uint8(ord(".") - ord(","))
    null = missing(text)
    return without(from_buffers(offsets, data), unusual | null), unusual & ~null
