"""The kinds of rule. Defining a subclass with a `key` is all it takes to add one to the language."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import pyarrow as pa

from dqmap.arrays import Flags
from dqmap.config import Invalid
from dqmap.formats.options import InputOptions
from dqmap.mapper import Spelling

if TYPE_CHECKING:
    from dqmap.rules.column_spec import ColumnSpec


@dataclass(frozen=True)
class Notation:
    """What settles how a value's text is read."""

    decimal_mark: str | None = None
    delimiter: str = ","

    @property
    def marks(self) -> str:
        """Those that may mark decimals."""
        return self.decimal_mark or (".," if self.delimiter == ";" else ".")

    @classmethod
    def of(cls, options: InputOptions, spelling: Spelling) -> "Notation":
        return cls(options.decimal_mark, spelling.delimiter)


POINT = Notation(".")  # that of rules files, and of numbers that a program wrote
YAML_NULLS = ("null", "~")  # as a value that a rule or a test supplies, these mean null and not that text


class Kind(ABC):
    """A subclass's docstring is its entry in the rule reference."""

    key: ClassVar[str]
    kinds: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        if "key" in vars(cls):
            cls.kinds[cls.key] = cls


class ValueType(Kind):
    """What a column's text is read as."""

    kinds: ClassVar[dict[str, type["ValueType"]]] = {}
    keys: ClassVar[tuple[str, ...]] = ()  # the column keys that only this type understands
    hints: tuple[tuple[str, str], ...] = ()  # a pattern found in text that did not parse, and what would settle it
    arrow: pa.DataType

    def __init__(self, column: "ColumnSpec") -> None:
        """Raises `Invalid` if the column's keys do not suit this type."""

    @abstractmethod
    def parse(self, text: pa.Array, notation: Notation) -> pa.Array:
        """Each value exactly, or null."""

    def convert(self, values: pa.Array) -> pa.Array:
        """The same for values that already have a type, of whatever kind."""
        return values if values.type == self.arrow else pa.nulls(len(values), self.arrow)

    def read(self, values: pa.Array, notation: Notation) -> tuple[pa.Array, Flags | None]:
        """Parses or converts. A type that cannot store a zone also says which values came with an offset."""
        return self.parse(values, notation) if values.type == pa.string() else self.convert(values), None

    @abstractmethod
    def explain(self, values: pa.Array, notation: Notation) -> str | pa.Array:
        """Why these values did not parse or convert, to follow the column's name. It never repeats a value."""

    def literal(self, text: str, rounding: str | None = None) -> pa.Scalar:
        """A value written in the rules file. A bound gives the `decimal` rounding that keeps its meaning."""
        values = pa.array([text.strip() if self.arrow != pa.string() else text], pa.string())
        if (value := self.parse(values, POINT)[0]).is_valid:
            return value
        why = self.explain(values, POINT)
        raise Invalid(f"'{text}' {why if isinstance(why, str) else why[0].as_py()}")


class Repair(Kind):
    """Mends text before it is read as its type. A value that it does not apply to stays as it is."""

    kinds: ClassVar[dict[str, type["Repair"]]] = {}
    argument: ClassVar[Any] = None  # its type; None for a repair that is written as a bare name

    def __init__(self, argument: Any, column: "ColumnSpec") -> None:
        """Raises `Invalid` if the argument does not suit the column."""

    @abstractmethod
    def apply(self, text: pa.Array) -> pa.Array:
        """Returning `text` itself says that nothing changed, which saves comparing."""


class Check(Kind):
    """Judges each value of one column on its own. Null passes."""

    kinds: ClassVar[dict[str, type["Check"]]] = {}
    argument: ClassVar[Any]
    message: str  # follows the column's name

    @abstractmethod
    def __init__(self, argument: Any, type: ValueType) -> None:
        """Raises `Invalid` if the argument does not suit the type."""

    @abstractmethod
    def passes(self, values: pa.Array) -> pa.Array: ...


class Mask(Kind):
    """Hides text on its way to the output. Null stays null."""

    kinds: ClassVar[dict[str, type["Mask"]]] = {}
    argument: ClassVar[Any] = None

    def __init__(self, argument: Any) -> None:
        """Raises `Invalid` if the mask cannot be used."""

    @abstractmethod
    def apply(self, text: pa.Array) -> pa.Array: ...
