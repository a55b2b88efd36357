"""The columns of OUT: the declared ones, then the undeclared ones of every file."""

from collections.abc import Mapping, Sequence

import pyarrow as pa

from dqmap.errors import UsageError
from dqmap.formats.columns import Request
from dqmap.formats.options import OutputOptions
from dqmap.formats.source import Source
from dqmap.storage import Location


class OutputColumns:
    def __init__(self, declared: pa.Schema, options: OutputOptions, kept: Mapping[str, Location]) -> None:
        """`kept` are the parts that an append adds to, by path within OUT."""
        self.declared, self.options, self.kept = declared, options, kept

    def request(self, request: Request) -> Request:
        """What to ask of the input files."""
        return request

    def schema(self, sources: Sequence[Source]) -> pa.Schema:
        """Before any data is read."""
        fields = {field.name: field for field in self.declared}
        for source in sources:
            for field in source.schema:
                fields.setdefault(field.name, field)
        return pa.schema(fields.values())

    def check(self, schema: pa.Schema) -> None:
        """Refuses new parts of `schema` if they would not fit beside the kept ones."""
        if self.kept:
            raise UsageError("appending to a folder that holds parts is not supported")
