"""Why values failed their type, and the key that would settle it."""

from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqmap.arrays import Flags, arrow_flags, flags, is_number, without
from dqmap.rules.kinds import Notation, ValueType
from dqmap.rules.text import matches_any
from dqmap.rules.typed import spelled

USUAL_MARKERS = ("N/A", "n/a", "NA", "#N/A", "NULL", "null", "None", "NaN", "nan", "\\N", "-", "--", "?")
_FEW = 16


def causes_of(values: pa.Array, failed: Flags, type: ValueType, notation: Notation) -> pa.DictionaryArray:
    """A message for each failed value, and null for the others."""
    values, codes = values.filter(arrow_flags(failed)), None
    if values.type == pa.string():
        distinct = values.dictionary_encode()
        values, codes = distinct.dictionary, distinct.indices
    if codes is not None and len(values) <= _FEW and values.nbytes < 1 << 12:
        causes = _known_causes(tuple(values.to_pylist()), type, notation)
    else:
        causes = _causes(values, type, notation)
    places = np.zeros(len(failed), np.int32)
    places[failed] = (causes.indices if codes is None else causes.indices.take(codes)).to_numpy()
    return pa.DictionaryArray.from_arrays(without(pa.array(places), ~failed), causes.dictionary, safe=False)


@lru_cache(maxsize=256)
def _known_causes(texts: tuple[str, ...], type: ValueType, notation: Notation) -> pa.DictionaryArray:
    """The same few bad values tend to recur in every batch."""
    return _causes(pa.array(texts, pa.string()), type, notation)


def _causes(values: pa.Array, type: ValueType, notation: Notation) -> pa.DictionaryArray:
    why = type.explain(values, notation)
    causes = (pa.repeat(why, len(values)) if isinstance(why, str) else why).dictionary_encode()
    hints, chosen = [""], np.zeros(len(values), np.int32)
    if values.type == pa.string() or is_number(values.type):
        text = spelled(values)
        found = [(flags(pc.match_substring_regex(text, pattern)), hint) for pattern, hint in type.hints]
        found.append((matches_any(text, ("", *USUAL_MARKERS)), "if it stands for no value, list it in `nulls`"))
        for where, hint in found:
            chosen[where] = len(hints)
            hints.append(f"; {hint}")
    messages = [cause + hint for cause in causes.dictionary.to_pylist() for hint in hints]
    return pa.DictionaryArray.from_arrays(causes.indices.to_numpy() * len(hints) + chosen, pa.array(messages))
