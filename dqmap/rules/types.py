"""The types that a column can have."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqmap.arrays import arrow_flags, flags, text_buffers, without
from dqmap.rules.kinds import Notation, ValueType


class String(ValueType):
    """Text, exactly as it was read."""

    key = "string"
    arrow = pa.string()

    def parse(self, text: pa.Array, notation: Notation) -> pa.Array:
        return text

    def explain(self, text: pa.Array, notation: Notation) -> str:
        return "is not text"


class Int(ValueType):
    """A whole number of 64 bits."""

    key = "int"
    arrow = pa.int64()

    def parse(self, text: pa.Array, notation: Notation) -> pa.Array:
        # Arrow's cast reads 0x1F, refuses +5 and fails whole on one bad value, so it gets only plain digits.
        offsets, _ = text_buffers(text)
        unusual = ~flags(pc.ascii_is_decimal(text)) | (offsets[1:] - offsets[:-1] > 18)
        numbers = without(text, unusual).cast(self.arrow)
        if not unusual.any():
            return numbers
        rest = pc.extract_regex(
            text.take(np.flatnonzero(unusual)), r"^(?:\+|(?P<sign>-))?0*(?P<digits>\d{1,19})(?:\.0*)?$"
        )
        wide = pc.binary_join_element_wise(*rest.flatten(), "").cast(pa.decimal128(19))
        fits = pc.and_(pc.greater_equal(wide, -(2**63)), pc.less_equal(wide, 2**63 - 1))
        return pc.replace_with_mask(numbers, arrow_flags(unusual), without(wide, ~flags(fits)).cast(self.arrow))

    def explain(self, text: pa.Array, notation: Notation) -> str:
        return "is not a whole number"
