"""A pipeline file as it is written."""

import re
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from dqmap.config import Invalid, Model
from dqmap.errors import suggest
from dqmap.formats.options import PartFormat
from dqmap.gates import Gate, Names
from dqmap.gates.scales import Duration
from dqmap.runtime.commit import Mode

KINDS = ("check", "clean", "map", "sql", "run")


def seconds_of(text: Any) -> float:
    if (seconds := Duration().read(str(text))) < 0:
        raise Invalid("a duration cannot be negative")
    return float(seconds)


def age_of(text: Any) -> float:
    """A bare number would be seconds, and so remove nearly everything."""
    if not str(text)[-1:].isalpha():
        raise Invalid("give an age with its unit, such as 90d")
    return seconds_of(text)


def _arguments(given: Any) -> Any:
    if isinstance(given, str):
        raise Invalid("a command is a list of arguments, as in [python, load.py]; no shell reads it")
    return given


Seconds = Annotated[float, BeforeValidator(seconds_of)]
Age = Annotated[float, BeforeValidator(age_of)]
Arguments = Annotated[tuple[str, ...], BeforeValidator(_arguments), Field(min_length=1)]


class CheckSpec(Model):
    input: Names = Field(min_length=1, description="Files, folders, globs or URIs.")
    rules: str | None = None
    incremental: bool = Field(False, description="Take each file once only.")
    on_change: Literal["fail", "load", "ignore"] = Field("fail", description="For a file that changes once taken.")
    settle: Seconds = Field(5, description="A younger file is watched this long, and left if it changes.")
    marker: str | None = Field(None, description="A file that says the upload is whole. {file} is each input's path.")
    wait: Seconds = Field(0, description="How long to wait for the marker.")

    @model_validator(mode="after")
    def _keys_fit(self) -> Self:
        for key in {"on_change", "settle"} & self.model_fields_set if not self.incremental else ():
            raise Invalid(f"`{key}` goes with `incremental: true`", key)
        if self.wait and not self.marker:
            raise Invalid("`wait` goes with `marker`", "wait")
        if self.incremental and getattr(self, "mode", None) == "overwrite":
            raise Invalid("an incremental step appends: overwriting would lose the files of earlier runs", "mode")
        return self


class WritingSpec(CheckSpec):
    output: str
    mode: Mode | None = None
    format: PartFormat | None = None
    adopt: bool = Field(False, description="Start a ledger for an output that already holds rows.")


class CleanSpec(WritingSpec):
    rules: str
    unique: Literal["output", "run"] = Field("output", description="The rows that an append's `unique` covers.")


class MapSpec(WritingSpec):
    mapper: str | None = Field(None, description="FILE.py:Class")
    command: Arguments | None = None
    reducer: str | None = None
    reducers: PositiveInt | None = None
    input_format: str | None = None
    lines_per_split: PositiveInt | None = None
    cache: Names = ()
    header: bool | None = None


class SqlSpec(Model):
    query: str
    output: str | None = None
    database: str | None = Field(None, description="A SQLite file, or a postgresql:// URI.")
    table: str | None = None
    mode: Mode | None = None
    format: PartFormat = "parquet"
    header: bool = True
    partition_by: Names = ()
    allow_empty: bool = False
    incremental: bool = Field(False, description="Of the steps that append, see only the rows not seen before.")
    memory: str = Field("384MB", pattern=r"^\d+(\.\d+)? ?[KMGT]i?B$", description="Past this, DuckDB uses the disk.")

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        if bool(self.output) == bool(self.database) or bool(self.database) != bool(self.table):
            raise Invalid("give either `output`, or `database` and `table`")
        for key in {"format", "header", "partition_by"} & self.model_fields_set if self.database else ():
            raise Invalid(f"`{key}` goes with `output`", key)
        if self.incremental and self.mode == "overwrite":
            raise Invalid("an incremental step appends: overwriting would lose the rows of earlier runs", "mode")
        return self


class StepSpec(Model):
    needs: Names = ()
    when: Literal["passed", "failed", "always"] = "passed"
    gates: tuple[Gate, ...] = ()
    check: CheckSpec | None = None
    clean: CleanSpec | None = None
    map: MapSpec | None = None
    sql: SqlSpec | None = None
    run: Arguments | None = None
    timeout: Seconds = Field(3600, gt=0, description="Of a `run` step.")

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in KINDS) != 1:
            raise Invalid(f"a step has exactly one of: {', '.join(KINDS)}")
        if "timeout" in self.model_fields_set and not self.run:
            raise Invalid("`timeout` goes with `run`", "timeout")
        return self

    @property
    def kind(self) -> str:
        return next(kind for kind in KINDS if getattr(self, kind) is not None)


class PipelineSpec(Model):
    params: dict[str, str | None] = Field(default_factory=dict, description="Defaults for -D. An empty one has none.")
    keep: Age | None = Field(None, description="Remove this pipeline's run records once they are this old.")
    steps: dict[str, StepSpec] = Field(min_length=1)

    @model_validator(mode="after")
    def _steps_fit(self) -> Self:
        seen: dict[str, str] = {}
        for name, step in self.steps.items():
            if not re.fullmatch(r"[^\W\d][\w-]*", name):
                raise Invalid("a step's name is letters, digits, _ and -, and starts with no digit", "steps", name)
            if seen.setdefault(name.casefold(), name) != name:
                raise Invalid(f"a query could not tell it from '{seen[name.casefold()]}'", "steps", name)
            for place, need in enumerate(step.needs):
                if need not in self.steps:
                    raise Invalid(f"unknown step '{need}'; {suggest(need, self.steps)}", "steps", name, "needs", place)
        try:
            TopologicalSorter(self.needs).prepare()
        except CycleError as error:
            cycle = error.args[1]
            raise Invalid(f"these steps need each other: {' -> '.join(cycle)}", "steps", cycle[0], "needs") from None
        return self

    @property
    def needs(self) -> dict[str, tuple[str, ...]]:
        """A step with `when` and no `needs` watches all the steps that have no `when`."""
        ordinary = tuple(name for name, step in self.steps.items() if step.when == "passed")
        return {name: step.needs or (() if name in ordinary else ordinary) for name, step in self.steps.items()}

    @property
    def order(self) -> list[str]:
        """As written, as far as `needs` allows."""
        waiting, order = self.needs, list[str]()
        while waiting:
            order.append(next(name for name, needs in waiting.items() if waiting.keys().isdisjoint(needs)))
            del waiting[order[-1]]
        return order
