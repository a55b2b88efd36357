"""Repairs."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field, model_validator

from dqmap.arrays import changed, flags, text_bytes
from dqmap.config import Invalid, Model, within
from dqmap.rules.kinds import YAML_NULLS, Repair
from dqmap.rules.text import checked_pattern, has_byte, is_ascii, trimmed

if TYPE_CHECKING:
    from dqmap.rules.column_spec import ColumnSpec


class Trim(Repair):
    """Removes spaces from both ends, no-break spaces too."""

    key = "trim"

    def apply(self, text: pa.Array) -> pa.Array:
        return trimmed(text)


class Lower(Repair):
    """Makes letters lower case."""

    key = "lower"

    def apply(self, text: pa.Array) -> pa.Array:
        if is_ascii(text):
            return pc.ascii_lower(text) if has_byte(text, "A", "Z") else text
        if has_byte(text, "\xce", "\xce"):  # Greek, whose sigma has a form of its own at the end of a word
            text = pc.replace_substring_regex(text, r"(\p{Greek})Σ($|\PL)", r"\1ς\2")
        return pc.utf8_lower(text)


class Upper(Repair):
    """Makes letters upper case; ß becomes SS."""

    key = "upper"

    def apply(self, text: pa.Array) -> pa.Array:
        if is_ascii(text):
            return pc.ascii_upper(text) if has_byte(text, "a", "z") else text
        return pc.utf8_upper(pc.replace_substring(text, "ß", "SS"))


class Title(Repair):
    """Makes the first letter of each run of letters upper case, and the rest lower case: `O'Neil-Rao`."""

    key = "title"

    def apply(self, text: pa.Array) -> pa.Array:
        return pc.ascii_title(text) if is_ascii(text) else pc.utf8_title(text)


class CollapseSpaces(Repair):
    """Turns each run of spaces, tabs, line breaks and no-break spaces into one space."""

    key = "collapse_spaces"

    def apply(self, text: pa.Array) -> pa.Array:
        data = text_bytes(text).view(np.int8)  # signed, so that one comparison finds controls and non-ASCII
        if data.min(initial=127) >= ord(" ") and not ((data[1:] == ord(" ")) & (data[:-1] == ord(" "))).any():
            return text
        return pc.binary_join(pc.utf8_split_whitespace(text), " ")


class StripControl(Repair):
    """Removes control characters, zero-width spaces, soft hyphens and direction marks. Tabs and line breaks stay."""

    key = "strip_control"
    pattern = (
        r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x{9f}\x{ad}\x{200b}\x{200e}\x{200f}\x{202a}-\x{202e}\x{2060}"
        r"\x{2066}-\x{2069}\x{feff}]+"
    )

    def apply(self, text: pa.Array) -> pa.Array:
        if not has_byte(text, "\x00", "\x1f") and not has_byte(text, "\x7f", "\xff"):
            return text
        dirty = pc.match_substring_regex(text, self.pattern)
        return changed(text, flags(dirty), lambda some: pc.replace_substring_regex(some, self.pattern, ""))


class Normalize(Repair):
    """Gives equal Unicode text equal bytes. The form is NFC, or as in `{normalize: NFKC}`, which also unfolds `ﬁ`."""

    key = "normalize"
    argument = Literal["NFC", "NFKC", "NFD", "NFKD"] | None

    def __init__(self, argument: Literal["NFC", "NFKC", "NFD", "NFKD"] | None, column: "ColumnSpec") -> None:
        self.form = argument or "NFC"

    def apply(self, text: pa.Array) -> pa.Array:
        # Nothing below the combining marks, which start with the byte CC, changes under NFC.
        if not has_byte(text, "\xcc" if self.form == "NFC" else "\x80", "\xff"):
            return text
        wide = pc.invert(pc.string_is_ascii(text))
        return changed(text, flags(wide), lambda some: pc.utf8_normalize(some, self.form))


class Replacement(Model):
    text: str | None = Field(None, min_length=1, description="The text to replace, as it is.")
    pattern: str | None = Field(None, min_length=1, description="Or a regular expression (RE2).")
    by: str | None = Field(None, alias="with", description="What takes its place; `\\1` is a pattern's first group.")

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if (self.text is None) == (self.pattern is None):
            raise Invalid("needs either `text` or `pattern`, as in {replace: {text: '-', with: ''}}")
        return self


class Replace(Repair):
    """Replaces every match: `{replace: {text: '-', with: ''}}` or `{replace: {pattern: '(\\d+) ?kg', with: '\\1'}}`."""

    key = "replace"
    argument = Replacement

    def __init__(self, argument: Replacement, column: "ColumnSpec") -> None:
        self.text, self.pattern, self.by = argument.text, argument.pattern, argument.by or ""
        if self.pattern:
            with within("pattern"):
                checked_pattern(self.pattern)
            if not _can_rewrite(self.pattern, self.by):
                raise Invalid(r"a backslash must be followed by the number of a group in the pattern, or by \\", "with")

    def apply(self, text: pa.Array) -> pa.Array:
        if self.text:
            return pc.replace_substring(text, self.text, self.by)
        return pc.replace_substring_regex(text, self.pattern, self.by)


class Extract(Repair):
    """Keeps only the first match of a regular expression (RE2), or its first group: `{extract: 'No\\. (\\w+)'}`."""

    key = "extract"
    argument = str

    def __init__(self, argument: str, column: "ColumnSpec") -> None:
        has_group = _can_rewrite(checked_pattern(argument), r"\1")
        self.pattern = checked_pattern(rf"\A(?s:.*?)({'?:' * has_group}{argument})(?s:.*)\z")

    def apply(self, text: pa.Array) -> pa.Array:
        found = pc.replace_substring_regex(text, self.pattern, r"\1")
        return pc.if_else(pc.equal(found, ""), text, found)  # matching nothing must not erase a value


class Map(Repair):
    """Replaces whole values: `{map: {ok: paid, n.a.: null}}`."""

    key = "map"
    argument = dict[str, str | None]

    def __init__(self, argument: dict[str, str | None], column: "ColumnSpec") -> None:
        self.old = pa.array(list(argument), pa.string())
        self.new = pa.array([None if new in YAML_NULLS else new for new in argument.values()], pa.string())

    def apply(self, text: pa.Array) -> pa.Array:
        return _mapped(text, self.old, self.new)


class ZeroPad(Repair):
    """Gives a value of digits back the leading zeros that a spreadsheet dropped: `{zero_pad: 5}`."""

    key = "zero_pad"
    argument = Annotated[int, Field(ge=1, le=100)]

    def __init__(self, argument: int, column: "ColumnSpec") -> None:
        self.width = argument

    def apply(self, text: pa.Array) -> pa.Array:
        short = pc.and_(pc.ascii_is_decimal(text), pc.less(pc.binary_length(text), self.width))
        return changed(text, flags(short), lambda some: pc.ascii_lpad(some, self.width, "0"))


class Nearest(Repair):
    """Takes the closest value of `in` within this many inserted, deleted or changed characters. A tie is left alone."""

    key = "nearest"
    argument = Annotated[int, Field(ge=1, le=100)]
    CELLS = 1 << 22  # of the table of distances, at a time

    def __init__(self, argument: int, column: "ColumnSpec") -> None:
        if column.type != "string" or not column.given().get("in"):
            raise Invalid("chooses among the values of `in`, so it needs a string column that has that key")
        self.edits, self.choices = argument, list(dict.fromkeys(column.given()["in"]))
        self.settled = pa.array([*self.choices, *(column.nulls or ()), ""], pa.string())

    def apply(self, text: pa.Array) -> pa.Array:
        strays = text.filter(pc.invert(pc.is_in(text, self.settled))).drop_null().unique()
        if not len(strays := strays.filter(pc.invert(pc.utf8_is_space(strays)))):
            return text
        from rapidfuzz.distance import Levenshtein
        from rapidfuzz.process import cdist

        places, step = [], max(1, self.CELLS // len(self.choices))
        for start in range(0, len(strays), step):
            some = strays[start : start + step].to_pylist()
            edits = cdist(self.choices, some, scorer=Levenshtein.distance, score_cutoff=self.edits, dtype=np.uint8)
            fewest = edits.min(axis=0)
            is_clear = (fewest <= self.edits) & ((edits == fewest).sum(axis=0) == 1)
            places.append(pa.array(edits.argmin(axis=0), mask=~is_clear))
        return _mapped(text, strays, pc.coalesce(self.settled.take(pa.concat_arrays(places)), strays))


def _mapped(text: pa.Array, old: pa.Array, new: pa.Array) -> pa.Array:
    places = pc.index_in(text, old)
    return text if places.null_count == len(text) else pc.if_else(places.is_valid(), new.take(places), text)


def _can_rewrite(pattern: str, rewrite: str) -> bool:
    try:
        pc.replace_substring_regex(pa.array([""]), pattern, rewrite)
    except pa.ArrowInvalid:
        return False
    return True
