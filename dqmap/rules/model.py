"""A rules file as it is written."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, model_validator

from dqmap.config import Invalid, Model
from dqmap.formats.options import InputOptions, OutputOptions
from dqmap.gates import CounterName, Gate, Names
from dqmap.rules.column_spec import ColumnSpec
from dqmap.rules.kinds import YAML_NULLS


def _short_for(key: str) -> BeforeValidator:
    return BeforeValidator(lambda given: {key: given} if isinstance(given, str) else given)


def _names(given: Any) -> Any:
    """A name, or a list of them, is short for a mapping with no values."""
    names = [given] if isinstance(given, str) else given
    if isinstance(names, list) and all(isinstance(name, str) for name in names):
        return dict.fromkeys(names)
    return given


def _whole_sql(given: Any) -> Any:
    """In {braces}, YAML takes what follows a comma in SQL for a key with no value."""
    for name, entry in given.items() if isinstance(given, dict) else ():
        if entry is None or (isinstance(entry, dict) and any(not key.isidentifier() for key in entry)):
            raise Invalid("expected a SQL expression; in {braces}, quote SQL that holds a comma", name)
    return given


def _keys(given: Any) -> Any:
    """`[a, b]` is one key of two columns, as in SQL."""
    is_one = isinstance(given, list) and given and all(isinstance(name, str) for name in given)
    return [given] if is_one or isinstance(given, str) else given


Columns = Annotated[dict[str, Annotated[ColumnSpec, _short_for("type")]], BeforeValidator(_names)]


class LayoutSpec(Model):
    order: tuple[str | None, ...] = Field((), description="The file's first columns, in order. `''` is any column.")
    min_columns: NonNegativeInt | None = Field(None, description="The file has this many columns or more.")
    max_columns: NonNegativeInt | None = Field(None, description="The file has this many columns or fewer.")

    def fault(self, names: Sequence[str]) -> str | None:
        """What is wrong with a file that has these columns."""
        for place, name in enumerate(self.order):
            if name and list(names[place : place + 1]) != [name]:
                return f"its column {place + 1} is not '{name}', as `layout` asks"
        if self.min_columns is not None and len(names) < self.min_columns:
            return f"it has {len(names)} columns, and `layout` asks for at least {self.min_columns}"
        if self.max_columns is not None and len(names) > self.max_columns:
            return f"it has {len(names)} columns, and `layout` allows at most {self.max_columns}"
        return None


class LookupSpec(Model):
    file: str = Field(pattern=r"^[^\x00]*$", description="A file, folder, glob or URI, in any format that dqmap reads.")
    key: Annotated[dict[str, str | None], BeforeValidator(_names)] = Field(
        min_length=1, description="The row's column or columns; or `{row's name: file's name}` where those differ."
    )
    add: Columns = Field(
        default_factory=dict, description="The file's columns to add to the row: names, or names with column keys."
    )
    input: InputOptions = Field(default_factory=InputOptions, description="How to read the file.")
    reason: CounterName | None = Field(None, description="The counter for a key not found; by default its column's.")
    on_fail: Literal["reject", "warn", "clear", "abort"] = Field(
        "reject", description="What a key that is not found does. `clear` nulls the key."
    )


class CheckSpec(Model):
    require: str = Field(description="A SQL condition. The row fails if it is false or an error; null passes.")
    where: str | None = Field(None, description="A SQL condition. Only the rows where it is true are judged.")
    on_fail: Literal["reject", "warn", "abort"] = Field("reject", description="What a failure does.")
    counter: CounterName | None = Field(None, description="A counter of the rows judged, for a gate's `of`.")


class StageSpec(Model):
    mapper: str = Field(description="`FILE.py:Class`, a BatchMapper.")
    counters: tuple[CounterName, ...] = Field((), description="Names for gates that the file does not spell out.")


Cell = Annotated[str | None, AfterValidator(lambda text: None if text in YAML_NULLS else text)]


class TestSpec(Model):
    name: str | None = Field(None, description="Shown if the test fails.")
    row: dict[str, Cell] = Field(description="Values as a file would hold them. Other columns are null.")
    expect: dict[str, Cell] | None = Field(None, description="The row is clean, and has these values.")
    reason: str | None = Field(None, description="The row is rejected for this reason.")
    fails: Names | None = Field(None, description="The ids of all the checks that the row fails.")
    now: datetime | None = Field(None, description="What `now()` gives; UTC unless it has an offset.")
    params: dict[str, str] = Field(default_factory=dict, description="Values for `$name`, as from -D.")

    @model_validator(mode="after")
    def _one_outcome(self) -> Self:
        if self.expect is not None and self.reason:
            raise Invalid("a row is clean or rejected; keep `expect` or `reason`")
        return self


class RulesSpec(Model):
    version: Literal["1"] = Field("1", description="Of the rule language.")
    input: InputOptions = Field(default_factory=InputOptions, description="How to read the files.")
    layout: LayoutSpec = Field(default_factory=LayoutSpec, description="For files whose column order or count matters.")
    columns: Columns = Field(
        default_factory=dict,
        description="Types, repairs, checks and masks. `qty: int` is short for `qty: {type: int}`.",
    )
    lookups: dict[str, LookupSpec] = Field(default_factory=dict, description="Joins with small files, by name.")
    compute: Annotated[dict[str, str], BeforeValidator(_whole_sql)] = Field(
        default_factory=dict, description="A SQL expression for each column to work out."
    )
    checks: Annotated[dict[CounterName, Annotated[CheckSpec, _short_for("require")]], BeforeValidator(_whole_sql)] = (
        Field(default_factory=dict, description="SQL conditions on a row, by the reason that they reject it with.")
    )
    stage: Annotated[StageSpec, _short_for("mapper")] | None = Field(None, description="One more stage, in Python.")
    unique: Annotated[tuple[Annotated[Names, Field(min_length=1)], ...], BeforeValidator(_keys)] = Field(
        (), description="Columns that are unique together, as in `[store, day]`; or a list of such keys."
    )
    gates: tuple[Gate, ...] = Field((), description="Limits that the whole run must keep.")
    allow_empty: bool = Field(False, description="A run with no rows passes.")
    output: OutputOptions = Field(default_factory=OutputOptions, description="How to write the parts.")
    tests: tuple[TestSpec, ...] = Field((), description="Examples for `dqmap test`.")
