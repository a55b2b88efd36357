"""The `input` and `output` sections of a rules file."""

import codecs
import re
from typing import Literal, Self

import pyarrow as pa
from pydantic import Field, NonNegativeInt, field_validator, model_validator

from dqmap.config import Invalid, Model
from dqmap.errors import suggest

PartFormat = Literal["parquet", "csv", "jsonl"]


class InputOptions(Model):
    format: Literal["csv", "jsonl", "json", "parquet", "xlsx", "fixed"] | None = Field(
        None, description="By default, told from each file's name."
    )
    nulls: tuple[str, ...] = Field(("",), description="The values that mean null.")
    encoding: str = Field("utf-8", description="Any encoding that Python knows. It is never guessed.")
    delimiter: str | None = Field(None, description="By default, whichever of `,` `;` tab `|` the header uses.")
    quote: str = Field('"', description="One character, or '' for none.")
    escape: str = Field("", description="A character that makes the next quote, separator or line end plain text.")
    header: bool = Field(True, description="If false, the fields are the declared columns, in order.")
    skip_lines: NonNegativeInt = Field(0, description="Lines at the top that are titles, whatever they hold.")
    comment: str = Field("", description="Lines that start with this are skipped.")
    footer: str | None = Field(None, description="A pattern for the last line. Its group `rows` must be the row count.")
    decimal_mark: Literal[".", ","] | None = Field(None, description="Settles numbers such as 1,234 and 1.234.")
    sheet: str | None = Field(None, description="A workbook's sheet, by name or by number from 1.")
    widths: dict[str, str] = Field(
        default_factory=dict, description="Fixed-width text: each column's width, or its first and last place, as 6-25."
    )
    extra_columns: Literal["keep", "drop", "fail"] | None = Field(None, description="What to do with undeclared ones.")
    bad_files: Literal["fail", "skip"] = Field("fail", description="Whether an unreadable file stops the others.")

    @property
    def spans(self) -> dict[str, tuple[int, int]]:
        """The `[start, end)` of each fixed-width column, in characters."""
        spans, end = {}, 0
        for name, width in self.widths.items():
            given = re.fullmatch(r"(?:(\d{1,7}) *- *)?(\d{1,7})", width)
            if not given:
                raise Invalid("expected a width, such as 20, or the first and last place, such as 6-25", "widths", name)
            start, previous = int(given[1]) - 1 if given[1] else end, end
            end = int(given[2]) + (0 if given[1] else start)
            if not previous <= start < end:
                raise Invalid(f"a column takes at least one place, from place {previous + 1} on", "widths", name)
            spans[name] = start, end
        return spans

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "".encode(name)
        except LookupError:
            raise Invalid(f"unknown encoding '{name}'; common ones are utf-8, cp1252, latin-1 and utf-16") from None
        return codecs.lookup(name).name.removesuffix("-sig")

    @field_validator("delimiter")
    @classmethod
    def _spelled_delimiter(cls, text: str | None) -> str | None:
        if text is not None and (not text or "\n" in text or "\r" in text):
            raise Invalid("a delimiter is one or more characters, and no line end")
        return "\t" if text in ("tab", "\\t") else text

    @field_validator("quote", "escape", mode="before")
    @classmethod
    def _one_character(cls, text: object) -> object:
        if text in (None, "none", "null", "false"):
            return ""
        if isinstance(text, str) and (len(text.encode()) > 1 or text.isspace()):
            raise Invalid("expected one ASCII character, or '' for none")
        return text

    @field_validator("footer")
    @classmethod
    def _valid_pattern(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except (re.error, OverflowError, RecursionError) as error:
            raise Invalid(f"not a valid pattern: {error}") from None
        return pattern

    @model_validator(mode="after")
    def _distinct_characters(self) -> Self:
        if any(special and special in (self.delimiter or ",;\t|") for special in (self.quote, self.escape)):
            raise Invalid("the quote and the escape character cannot be part of the delimiter")
        return self

    @model_validator(mode="after")
    def _fixed_layout(self) -> Self:
        if self.format and (self.format == "fixed") != bool(self.spans):
            raise Invalid("`format: fixed` and `widths`, such as {id: 5, name: 20}, go together", "format")
        if self.spans and self.delimiter:
            raise Invalid("fixed-width text has no delimiter; remove it, or `widths`", "delimiter")
        return self


class OutputOptions(Model):
    format: PartFormat = "parquet"
    header: bool = Field(True, description="Whether each CSV part starts with the column names.")
    partition_by: tuple[str, ...] = Field((), description="Columns whose values become `key=value` folders of OUT.")

    @field_validator("partition_by", mode="before")
    @classmethod
    def _one_or_many(cls, names: object) -> object:
        return [names] if isinstance(names, str) else names

    def check(self, declared: pa.Schema) -> None:
        """Raises `Invalid`, with a path within `output`, unless rows with these columns can be written."""
        for place, name in enumerate(self.partition_by):
            if name not in declared.names:
                mistake = f"unknown column '{name}'; {suggest(name, declared.names)}"
            elif name in self.partition_by[:place]:
                mistake = f"'{name}' is repeated; keep one"
            elif name.startswith(("_", ".")):
                mistake = f"readers skip a folder whose name starts with {name[0]}; rename the column '{name}'"
            elif len(declared) == place + 1:
                mistake = "no column would be left for the parts; leave one out, or declare another"
            else:
                continue
            raise Invalid(mistake, "partition_by", place)
