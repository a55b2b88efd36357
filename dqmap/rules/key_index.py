"""Finds rows of a table by key. Arrow's own joins would hash the whole table again for every batch."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqmap.arrays import Ints, flags

NOT_FOUND = -1


class KeyIndex:
    def __init__(self, columns: Sequence[pa.Array]) -> None:
        """`columns` hold no nulls."""
        self.values = [_comparable(column).unique().sort() for column in columns]
        self.combinations: list[Ints] = []  # for each further column: the pairs of codes that occur, sorted
        codes = _places(self.values[0], columns[0])
        for values, column in zip(self.values[1:], columns[1:], strict=True):
            pairs, codes = np.unique(codes * len(values) + _places(values, column), return_inverse=True)
            self.combinations.append(pairs)
        first = np.unique(codes, return_index=True)[1]
        self.rows = np.append(first, NOT_FOUND)  # by code
        later = np.flatnonzero(first[codes] != np.arange(len(codes)))[:1]
        self.repeat = (int(first[codes[later[0]]]), int(later[0])) if len(later) else None  # two rows with one key

    def find(self, key: Sequence[pa.Array]) -> Ints:
        """The table's row for each row of `key`, or NOT_FOUND."""
        codes = _places(self.values[0], key[0])
        for values, pairs, column in zip(self.values[1:], self.combinations, key[1:], strict=True):
            own = _places(values, column)
            codes = _places(pa.array(pairs), pa.array(codes * len(values) + own, mask=(codes < 0) | (own < 0)))
        return self.rows.take(codes)


def _places(ordered: pa.Array, wanted: pa.Array) -> Ints:
    wanted = _comparable(wanted)
    if len(ordered) <= max(len(wanted), 2):
        return np.asarray(pc.index_in(wanted, ordered).fill_null(NOT_FOUND), np.int64)
    nearest = np.minimum(np.asarray(pc.search_sorted(ordered, wanted).fill_null(0), np.int64), len(ordered) - 1)
    return np.where(flags(pc.equal(ordered.take(nearest), wanted)), nearest, NOT_FOUND)


def _comparable(values: pa.Array) -> pa.Array:
    if pa.types.is_decimal(values.type):
        return values.view(pa.binary(values.type.byte_width)).cast(pa.binary())  # search_sorted takes no decimals
    return pc.add(values, 0.0) if pa.types.is_floating(values.type) else values  # -0.0 becomes 0.0
