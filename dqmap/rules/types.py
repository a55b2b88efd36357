"""The types `string` and `bool`."""

from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from dqmap.arrays import is_number
from dqmap.config import Invalid
from dqmap.errors import listing
from dqmap.rules.kinds import Notation, ValueType
from dqmap.rules.typed import spelled

if TYPE_CHECKING:
    from dqmap.rules.column_spec import ColumnSpec


class String(ValueType):
    """Text, exactly as it was read."""

    key = "string"
    arrow = pa.string()

    def parse(self, text: pa.Array, notation: Notation) -> pa.Array:
        return text

    def convert(self, values: pa.Array) -> pa.Array:
        return super().convert(values) if values.type == pa.binary() else spelled(values)

    def explain(self, values: pa.Array, notation: Notation) -> str:
        return "is not text in the UTF-8 encoding"


class Bool(ValueType):
    """`true`, `t`, `yes`, `y`, `on` or `1`, and `false`, `f`, `no`, `n`, `off` or `0`, in any letter case."""

    key = "bool"
    keys = ("true_values", "false_values")
    arrow = pa.bool_()

    def __init__(self, column: "ColumnSpec") -> None:
        self.true = column.true_values or ("true", "t", "yes", "y", "on", "1", "1.0")
        self.false = column.false_values or ("false", "f", "no", "n", "off", "0", "0.0")
        true, false = (pc.utf8_lower(pa.array(words)).to_pylist() for words in (self.true, self.false))
        if both := sorted({*true} & {*false}):
            raise Invalid(f"'{both[0]}' would mean both true and false; list both `true_values` and `false_values`")
        self.words = pa.array([*true, *false])

    def parse(self, text: pa.Array, notation: Notation) -> pa.Array:
        return pc.less(pc.index_in(pc.utf8_lower(text), self.words), len(self.true))

    def convert(self, values: pa.Array) -> pa.Array:
        return self.parse(spelled(values), Notation()) if is_number(values.type) else super().convert(values)

    def explain(self, values: pa.Array, notation: Notation) -> str:
        return (
            f"is not one of {listing(self.true, 4)} or {listing(self.false, 4)}; see `true_values` and `false_values`"
        )

    def literal(self, text: str, rounding: str | None = None) -> pa.Scalar:
        return pa.scalar(text == "true") if text in ("true", "false") else super().literal(text)
