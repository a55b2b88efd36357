"""A column of a batch, held so that a repeated value is worked on once."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqmap.arrays import NO_ROWS, Flags, Ints, arrow_flags, without
from dqmap.rules.typed import plain


@dataclass(frozen=True)
class Cells:
    """Rules see only `values`. Row i holds `values[codes[i]]`, or `values[i]` if there are no codes."""

    values: pa.Array
    codes: Ints | None = None

    @classmethod
    def encoded(cls, column: pa.Array) -> "Cells":
        if pa.types.is_dictionary(column.type):
            values = plain(column.dictionary)
            if column.null_count:
                values = pa.concat_arrays([values, pa.nulls(1, values.type)])
            return cls(values, column.indices.cast(pa.int32()).fill_null(len(column.dictionary)).to_numpy())
        distinct = column.dictionary_encode(null_encoding="encode")
        return cls(distinct.dictionary, distinct.indices.to_numpy())

    def holding(self, values: pa.Array) -> "Cells":
        return Cells(values, self.codes)

    def rows(self, mask: Flags) -> Ints:
        """The rows whose value is in `mask`."""
        if not mask.any():
            return NO_ROWS
        if self.codes is None:
            return np.flatnonzero(mask)
        marked = np.flatnonzero(mask)
        if len(marked) > 3:
            return np.flatnonzero(mask.take(self.codes))
        return np.flatnonzero(np.logical_or.reduce([self.codes == code for code in marked.tolist()]))

    def at(self, rows: Ints) -> pa.Array:
        return self.values.take(rows if self.codes is None else self.codes[rows])

    def array(self) -> pa.Array:
        return self.values if self.codes is None else self.values.take(self.codes)

    def kept(self, surviving: Flags | None) -> pa.Array:
        """The values of the surviving rows (None: all). Repeated text stays a dictionary."""
        if self.codes is None:
            return self.values if surviving is None else self.values.filter(arrow_flags(surviving))
        codes = pa.array(self.codes)
        if surviving is not None:
            codes = codes.filter(arrow_flags(surviving))
        if self.values.type != pa.string():
            return self.values.take(codes)
        # The dictionary goes into the file as it is, so it must hold each clean value once and nothing else.
        unused = np.ones(len(self.values), bool)
        unused[codes.to_numpy().astype(np.intp)] = False
        clean = without(self.values, unused).dictionary_encode()
        if not clean.null_count and len(clean.dictionary) == len(clean):
            return pa.DictionaryArray.from_arrays(codes, self.values, safe=False)
        indices = pc.take(clean.indices, codes, boundscheck=False)
        return pa.DictionaryArray.from_arrays(indices, clean.dictionary, safe=False)
