"""The columns of OUT: the declared ones, then the undeclared ones of every file."""

from collections.abc import Sequence

import pyarrow as pa

from dqmap.formats.source import Source


def output_schema(declared: pa.Schema, sources: Sequence[Source]) -> pa.Schema:
    fields = {field.name: field for field in declared}
    for source in sources:
        for field in source.schema:
            fields.setdefault(field.name, field)
    return pa.schema(fields.values())
