"""A sheet's cells, which each have a type of their own, as Arrow columns."""

import datetime as dt
import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CellError

_TYPES = {
    str: pa.string(),
    float: pa.float64(),
    int: pa.int64(),
    bool: pa.bool_(),
    dt.date: pa.date32(),
    dt.datetime: pa.timestamp("us"),
}
_EXACT = 2**53  # a whole float below this is the integer that was typed


class SheetColumn:
    def __init__(self, cells: Sequence[Any]) -> None:
        kinds = set(map(type, cells)) - {type(None)}
        if not kinds <= _TYPES.keys():
            cells = [cell if cell is None or type(cell) in _TYPES else spelled(cell) for cell in cells]
            kinds = kinds & _TYPES.keys() | {str}
        self.cells, self.kinds = cells, [kind for kind in _TYPES if kind in kinds] or [str]
        self.parts = [
            pa.array(cells if len(kinds) < 2 else [c if type(c) is kind else None for c in cells], _TYPES[kind])
            for kind in self.kinds
        ]

    def typed(self) -> pa.Array:
        if len(self.parts) == 1:
            return self.parts[0]
        codes = sum(code * part.is_valid().to_numpy(zero_copy_only=False) for code, part in enumerate(self.parts))
        return pa.UnionArray.from_sparse(pa.array(np.asarray(codes, np.int8)), self.parts)

    @cached_property
    def text(self) -> pa.Array:
        return pc.coalesce(*map(_as_text, self.parts))


def spelled(cell: Any) -> str:
    """A cell as text. An error is its code, such as #DIV/0!, as it is in a sheet saved as CSV."""
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, dt.timedelta):
        hours, rest = divmod(abs(cell), dt.timedelta(hours=1))
        return f"{'-' * (cell.days < 0)}{hours:02}{str(rest)[1:]}"
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < _EXACT:
        return str(int(cell))
    return "" if cell is None else str(cell).upper() if isinstance(cell, bool) else str(cell)


def as_object(names: Sequence[str], cells: Sequence[Any]) -> str:
    """A row as JSON. A cell past the last name appears only if it holds something."""
    row = {
        name: int(c) if isinstance(c, float) and spelled(c).lstrip("-").isdecimal() else c
        for name, c in zip(names, cells, strict=False)
    }
    row |= {f"column_{n}": c for n, c in enumerate(cells[len(names) :], len(names) + 1) if c is not None}
    return json.dumps(row, ensure_ascii=False, separators=(",", ":"), default=spelled)


def _as_text(values: pa.Array) -> pa.Array:
    text = values.cast(pa.string())
    if values.type == pa.float64():  # Arrow would write a long account number as 1.2e+11
        is_whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), float(_EXACT)))
        return pc.coalesce(pc.if_else(is_whole, values, None).cast(pa.int64()).cast(pa.string()), text)
    if values.type == pa.bool_():
        return pc.ascii_upper(text)
    return pc.replace_substring(text, ".000000", "") if pa.types.is_timestamp(values.type) else text
