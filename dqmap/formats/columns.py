"""Matching a file's column names to the declared ones."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import pyarrow as pa

from dqmap.errors import UnreadableFile, listing, suggest
from dqmap.formats.options import InputOptions
from dqmap.mapper import Spelling

MAX_COLUMNS = 20_000


@lru_cache(maxsize=2 * MAX_COLUMNS)
def fold(name: str) -> str:
    """`name` without letter case, or the difference between spaces, `_` and `-`."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", name).strip().casefold())


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise UnreadableFile(f"it has {columns:,} columns; the limit is {MAX_COLUMNS:,}")


@dataclass(frozen=True)
class Declared:
    name: str
    type: pa.DataType  # what the rules turn it into
    aliases: tuple[str, ...] = ()
    optional: bool = False


@dataclass(frozen=True)
class Request:
    """What a job asks of its input files."""

    options: InputOptions = field(default_factory=InputOptions)
    declared: tuple[Declared, ...] = ()
    # Why an undeclared column is an error, if it is one, and the undeclared columns that are welcome even so.
    extras_refused: str = ""
    known_extras: tuple[str, ...] = ()
    # Whether any row of a batch would be clean. It tells a title line from data.
    passes: Callable[[pa.RecordBatch, Spelling], bool] = lambda batch, spelling: True

    @cached_property
    def spellings(self) -> dict[str, str]:
        """The declared name for each folded name or alias."""
        return {fold(name): column.name for column in self.declared for name in (column.name, *column.aliases)}

    def declared_name(self, name: str) -> str | None:
        return self.spellings.get(fold(name))

    def count_declared(self, names: Sequence[str]) -> int:
        return sum(fold(name) in self.spellings for name in names)

    def missing(self, names: Sequence[str]) -> list[str]:
        """The declared columns that `names` must hold and does not."""
        found = set(map(self.declared_name, names))
        return [column.name for column in self.declared if column.name not in found and not column.optional]

    def is_header(self, names: Sequence[str]) -> bool:
        return self.count_declared(names) > 0 and not self.missing(names)

    def bind(self, names: Sequence[str]) -> list[str | None]:
        """The name that each of a file's columns has in its batches, or None where it is dropped."""
        check_width(len(names))
        if missing := self.missing(names):
            raise UnreadableFile(self.describe_missing(missing, names))
        known = {fold(name): name for name in self.known_extras} | self.spellings
        bound = [known.get(fold(name), name.strip() or f"column_{place}") for place, name in enumerate(names, 1)]
        counts = Counter(map(fold, bound))
        if repeated := [name for name in bound if counts[fold(name)] > 1]:
            raise UnreadableFile(f"its header names the column '{repeated[0]}' more than once; rename one")
        if self.options.extra_columns == "drop":
            return [name if fold(name) in self.spellings else None for name in bound]
        if self.extras_refused and (extras := [name for name in bound if fold(name) not in known]):
            raise UnreadableFile(
                f"it has undeclared columns ({listing(extras)}), and {self.extras_refused}; "
                "declare them, or choose with `input: {extra_columns: keep|drop|fail}`"
            )
        return list(bound)

    def following(self, names: Sequence[str]) -> "Request":
        """The request for the files after one with these columns, so that an undeclared column has one spelling."""
        known = {*self.known_extras, *self.spellings.values()}
        new = [name for name in names if name not in known]
        return replace(self, known_extras=(*self.known_extras, *new)) if new else self

    def describe_missing(self, missing: Sequence[str], names: Sequence[str]) -> str:
        others = [name for name in names if fold(name) not in self.spellings and name.strip()]
        hint = suggest(missing[0], others) if others else ""
        near = f" ({hint})" if hint.startswith("did") else ""
        return (
            f"its header lacks the column {listing(missing)}{near}; "
            "if the file has another name for it, add that to the column's `aliases`, or set `optional: true`"
        )
