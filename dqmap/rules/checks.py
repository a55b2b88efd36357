"""Column checks."""

from decimal import ROUND_CEILING, ROUND_FLOOR
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import NonNegativeInt

from dqmap.config import Invalid, within
from dqmap.errors import listing
from dqmap.rules.kinds import POINT, Check, ValueType
from dqmap.rules.shapes import WholeMatch
from dqmap.rules.text import checked_pattern


def require_text(type: ValueType) -> None:
    if type.arrow != pa.string():
        raise Invalid(f"applies to text, and this column's type is {type.key}")


class _Bound(Check):
    argument = str
    comparison: ClassVar[str]
    wording: ClassVar[str]
    rounding: ClassVar[str]  # for a bound that falls between two values of the type

    def __init__(self, argument: str, type: ValueType) -> None:
        if type.arrow == pa.string():
            raise Invalid("would compare text, where '9' is more than '10'; give the column a `type`")
        self.bound, self.message = type.literal(argument, self.rounding), f"must be {self.wording} {argument}"

    def passes(self, values: pa.Array) -> pa.Array:
        return pc.call_function(self.comparison, [values, self.bound])


class Min(_Bound):
    """The value is this or more."""

    key, comparison, wording, rounding = "min", "greater_equal", "at least", ROUND_CEILING


class Max(_Bound):
    """The value is this or less."""

    key, comparison, wording, rounding = "max", "less_equal", "at most", ROUND_FLOOR


class GreaterThan(_Bound):
    """The value is more than this."""

    key, comparison, wording, rounding = "gt", "greater", "greater than", ROUND_FLOOR


class LessThan(_Bound):
    """The value is less than this."""

    key, comparison, wording, rounding = "lt", "less", "less than", ROUND_CEILING


class MultipleOf(Check):
    """The value is a whole number of these, as in `multiple_of: 0.05`. For an int or a decimal."""

    key = "multiple_of"
    argument = str

    def __init__(self, argument: str, type: ValueType) -> None:
        if type.key not in ("int", "decimal"):
            raise Invalid(f"applies to the type int or decimal, and this column's type is {type.key}")
        self.step, self.message = type.literal(argument), f"must be a multiple of {argument}"
        if self.step.as_py() <= 0:
            raise Invalid("must be more than 0")

    def passes(self, values: pa.Array) -> pa.Array:
        return pc.equal(pc.remainder(values, self.step), 0)


class In(Check):
    """The value is one of these."""

    key = "in"
    argument = list[str]
    wording = "one of"

    def __init__(self, argument: list[str], type: ValueType) -> None:
        values = type.parse(pa.array(argument, pa.string()), POINT) if argument else pa.array([], type.arrow)
        spelled_otherwise = []
        for place in pc.indices_nonzero(values.is_null()).to_pylist():
            with within(place):
                spelled_otherwise.append(type.literal(argument[place]))
        self.values = pa.concat_arrays([values.drop_null(), pa.array(spelled_otherwise, type.arrow)])
        self.message = f"must be {self.wording}: {listing(argument)}"

    def passes(self, values: pa.Array) -> pa.Array:
        return pc.is_in(values, self.values)


class NotIn(In):
    """The value is none of these."""

    key = "not_in"
    wording = "none of"

    def passes(self, values: pa.Array) -> pa.Array:
        return pc.invert(super().passes(values))


class Pattern(Check):
    """The whole value matches this regular expression (RE2)."""

    key = "pattern"
    argument = str

    def __init__(self, argument: str, type: ValueType) -> None:
        require_text(type)
        self.pattern, self.message = WholeMatch(checked_pattern(argument)), f"must match the pattern {argument}"

    def passes(self, values: pa.Array) -> pa.Array:
        return self.pattern.matches(values)


class _Length(Check):
    argument = NonNegativeInt
    comparison: ClassVar[str]
    wording: ClassVar[str]

    def __init__(self, argument: int, type: ValueType) -> None:
        require_text(type)
        self.length, self.message = min(argument, 2**31), f"must have {self.wording} {argument} characters"

    def passes(self, values: pa.Array) -> pa.Array:
        return pc.call_function(self.comparison, [pc.utf8_length(values), pa.scalar(self.length)])


class MinLength(_Length):
    """The value has this many characters or more."""

    key, comparison, wording = "min_length", "greater_equal", "at least"


class MaxLength(_Length):
    """The value has this many characters or fewer."""

    key, comparison, wording = "max_length", "less_equal", "at most"

    def passes(self, values: pa.Array) -> pa.Array:
        has_few_bytes = pc.less_equal(pc.binary_length(values), self.length)
        return super().passes(values) if has_few_bytes.false_count else has_few_bytes
