"""A rules file as it is written."""

from pydantic import Field

from dqmap.config import Model
from dqmap.formats.options import InputOptions, OutputOptions
from dqmap.gates import Gate
from dqmap.rules.column_spec import ColumnSpec


class RulesSpec(Model):
    input: InputOptions = Field(default_factory=InputOptions)
    columns: dict[str, ColumnSpec] = Field(default_factory=dict)
    gates: tuple[Gate, ...] = ()
    allow_empty: bool = Field(False, description="A run with no rows passes.")
    output: OutputOptions = Field(default_factory=OutputOptions)
