"""The types that hold numbers."""

from abc import abstractmethod
from decimal import Context
from decimal import Decimal as PyDecimal
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dqmap.arrays import Flags, Ints, arrow_flags, flags, is_number, text_buffers, text_bytes, without
from dqmap.config import Invalid
from dqmap.rules.kinds import POINT, Notation, ValueType
from dqmap.rules.numerals import SHORT, Fault, Numerals, nearest_floats
from dqmap.rules.text import has_byte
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

    def parse(self, text: pa.Array, notation: Notation) -> pa.Array:
        return self._read(text, notation)[0]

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
    too_fine = "is not a whole number; for fractions, use `type: decimal`"
    too_large = "is too large to read exactly as an int; for a long code, use `type: string`"

    def parse(self, text: pa.Array, notation: Notation) -> pa.Array:
        # Arrow's cast reads 0x1F, refuses +5 and fails whole on one bad value, so it gets only plain digits.
        if (numbers := _cast_if_plain(text, self.arrow, notation, SHORT)) is not None:
            return numbers
        offsets, _ = text_buffers(text)
        unusual = flags(pc.invert(pc.ascii_is_decimal(text))) | (offsets[1:] - offsets[:-1] > SHORT)
        if (count := np.count_nonzero(unusual)) > len(text) // 2:
            return self._read(text, notation)[0]
        numbers = without(text, unusual).cast(self.arrow)
        if not count:
            return numbers
        mask = arrow_flags(unusual)
        return pc.replace_with_mask(numbers, mask, self._read(text.filter(mask), notation)[0])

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

    def __init__(self, column: "ColumnSpec") -> None:
        self.scale = 2 if column.scale is None else column.scale
        self.precision = column.precision or (SHORT if self.scale <= 6 else MAX_PRECISION)
        if self.scale > self.precision:
            raise Invalid(f"cannot be more than the `precision`, which is {self.precision}", "scale")
        self.arrow = pa.decimal128(self.precision, self.scale)
        self.too_fine = f"has more than {self.scale} decimals, and is never rounded; raise `scale` to keep them"
        self.too_large = f"has more than {self.precision - self.scale} digits before the point; raise `precision`"

    def parse(self, text: pa.Array, notation: Notation) -> pa.Array:
        floats = _cast_if_plain(text, pa.float64(), notation, _FLOAT_DIGITS)
        values = None if floats is None else self._from_floats(floats_of(floats))
        return super().parse(text, notation) if values is None else values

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

    def parse(self, text: pa.Array, notation: Notation) -> pa.Array:
        floats = _cast_if_plain(text, self.arrow, notation, 300)  # so short a value cannot overflow or underflow
        return super().parse(text, notation) if floats is None else pc.add(floats, _ZERO)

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


def _cast_if_plain(text: pa.Array, type: pa.DataType, notation: Notation, longest: int) -> pa.Array | None:
    """The usual batch, of short values with only digits, a minus and a point, is one that Arrow reads rightly."""
    offsets, _ = text_buffers(text)
    data = text_bytes(text)
    if not len(data) or data.min() < ord("-") or data.max() > ord("9") or (offsets[1:] - offsets[:-1]).max() > longest:
        return None
    if (notation.marks != "." or type == pa.int64()) and has_byte(text, ".", "."):
        return None
    try:
        return text.cast(type)
    except pa.ArrowInvalid:
        return None
