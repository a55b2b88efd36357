"""From JSON objects to columns. A value stays the text that the file holds, so no number is ever rounded."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqmap.arrays import Flags, Ints, changed, flags, is_number, slices, text_buffers, text_bytes, without
from dqmap.errors import UnreadableFile
from dqmap.formats.columns import MAX_COLUMNS, Request, fold
from dqmap.formats.jsonmembers import Layout, Members
from dqmap.formats.jsontext import BACKSLASH, QUOTE, Bytes, compact, fault, faults, opens_nested, unescaped

MAX_CELLS = 20_000_000  # of one block, which has a cell for every key in every record
LAYOUT_ROWS = 1500  # following a layout costs some calls per key, which fewer rows do not repay
_SAMPLE_ROWS = 32
_REPEATED_KEY = "has the same key twice, or two keys that name one column"


class ObjectReader:
    """Binds the keys of one file's objects as a header's names are bound."""

    def __init__(self, request: Request, first_record: bytes) -> None:
        self.request, self.types = request, {column.name: column.type for column in request.declared}
        self.lenient = replace(request, declared=tuple(replace(column, optional=True) for column in request.declared))
        text = first_record.decode(errors="replace")
        keys = [] if "\ufffd" in text or fault(text) else list(json.loads(text, parse_int=len))
        self.first_names = [name for name in self.bind(keys) if name]
        self.lenient = self.lenient.following(self.first_names)
        # An undeclared column has no type until its values are seen.
        extras = {name: pa.null() for name in self.first_names if name not in self.types}
        self.schema = pa.schema(dict.fromkeys(self.types, pa.string()) | extras)
        refuses_all = request.extras_refused and not request.known_extras
        self.open_ended = request.options.extra_columns != "drop" and not refuses_all

    def bind(self, keys: Sequence[str]) -> list[str | None]:
        """One by one, since each record has keys of its own. Keys that differ only in case may be two columns."""
        if len(keys) > MAX_COLUMNS:
            raise UnreadableFile(f"its records have more different keys than the limit of {MAX_COLUMNS:,}")
        keys = [key.strip() or "unnamed" for key in keys]
        meanings = [self.request.spellings.get(fold(key), fold(key)) for key in keys]
        distinct = dict(zip(meanings, keys, strict=True))
        bound = dict(zip(distinct, self.lenient.bind(list(distinct.values())), strict=True))
        known = {*self.types, *self.lenient.known_extras}
        pairs = zip(keys, map(bound.get, meanings), strict=True)
        return [name and (key if key in known or name not in known else name) for key, name in pairs]

    def require_columns(self, batches: Iterable[pa.RecordBatch]) -> None:
        """Reads on until each column that is not optional has been seen, which the first record mostly settles."""
        seen = dict.fromkeys(self.first_names)
        if not self.request.missing(list(seen)):
            return
        has_rows = False
        for batch in batches:
            seen |= dict.fromkeys(batch.schema.names)
            has_rows |= batch.num_rows > 0
            if not self.request.missing(list(seen)):
                return
        if has_rows:
            message = self.request.describe_missing(self.request.missing(list(seen)), list(seen))
            raise UnreadableFile(message.replace("its header lacks", "every record lacks"))

    def read(self, data: bytes, starts: Ints, ends: Ints) -> tuple[pa.RecordBatch, dict[int, str]]:
        """A row for each UTF-8 text `data[start:end]` that can be one; and for the others, in order, why not."""
        is_row = np.zeros(len(starts), bool)
        spans: dict[str, Ints] = {}  # by column: the starts and the ends of its values, 0 where a record has none
        if len(starts) >= LAYOUT_ROWS and (layout := _common_layout(data, starts, ends)):
            names = self.bind(layout.keys)
            kept = [name for name in names if name]
            if len(set(kept)) == len(kept) and len(names) * len(starts) <= MAX_CELLS:
                is_row, followed = layout.follow(data, starts, ends)
                followed[:, :, np.flatnonzero(~is_row)] = 0
                spans = {name: span for name, span in zip(names, followed, strict=True) if name}
        others = np.flatnonzero(~is_row)
        found = faults(slices(data, starts[others], ends[others]))
        why_not = {int(others[place]): why for place, why in found.items()}
        others = np.delete(others, list(found))
        repeating = self._place(Members.of(data, starts[others], ends[others]), others, spans, len(starts))
        why_not |= dict.fromkeys(repeating.tolist(), _REPEATED_KEY)

        if why_not:
            rows = np.delete(np.arange(len(starts)), list(why_not))
            spans = {name: span.take(rows, axis=1) for name, span in spans.items()}
        firsts = {name: span[0, np.argmax(span[0] > 0)] for name, span in spans.items() if span.any()}
        columns = {
            name: self._column(name, *_values(data, *spans[name])) for name in sorted(firsts, key=firsts.__getitem__)
        }
        batch = pa.record_batch(columns or {"": pa.nulls(len(starts) - len(why_not))})
        return batch if columns else batch.select([]), dict(sorted(why_not.items()))

    def _place(self, members: Members, rows: Ints, spans: dict[str, Ints], count: int) -> Ints:
        """Adds the members of `rows` to `spans`. Returns the rows that have two values for one column."""
        bound = self.bind(members.keys)
        names = {name: place for place, name in enumerate(dict.fromkeys(filter(None, bound)))}
        _limit_cells(len(names.keys() | spans.keys()), count)
        # Dropped keys share one more row of `picks`.
        row_starts = len(rows) * np.array([names.get(name or "", len(names)) for name in bound], np.intp)
        cells, numbers = row_starts.take(members.key_numbers) + members.owners, np.arange(len(members.owners))
        picks = np.full((len(names) + 1, len(rows)), -1, np.int32)
        picks.ravel()[cells] = numbers
        starts, ends = np.append(members.starts, 0), np.append(members.ends, 0)
        for name, place in names.items():
            span = spans.setdefault(name, np.zeros((2, count), np.int32))
            span[0, rows], span[1, rows] = starts.take(picks[place]), ends.take(picks[place])
        overwritten = np.flatnonzero((picks.take(cells) != numbers) & (cells < picks[:-1].size))
        return rows.take(members.owners.take(overwritten))

    def _column(self, name: str, values: pa.Array, initials: Bytes) -> pa.Array:
        options = self.request.options
        if (type := self.types.get(name)) is None:
            if values.null_count == len(values):
                return pa.nulls(len(values))
            if (initials == QUOTE).any():
                return values
            if any(options.nulls):
                values = without(values, flags(pc.is_in(values, pa.array(options.nulls))))
            return pa.ExtensionArray.from_storage(pa.json_(), values)
        # Strings are read as the rules say. A number has one meaning, so it is respelled to keep that meaning.
        if options.decimal_mark == "," and is_number(type):
            return changed(values, _opens_number(initials), lambda numbers: pc.replace_substring(numbers, ".", ","))
        if pa.types.is_integer(type) and (text_bytes(values) == ord(".")).any():
            whole = _opens_number(initials) & flags(pc.ends_with(values, ".000"))
            return changed(values, whole, lambda numbers: pc.utf8_slice_codeunits(numbers, 0, -4))
        return values


def _common_layout(data: bytes, starts: Ints, ends: Ints) -> Layout | None:
    sample = range(len(starts) // _SAMPLE_ROWS // 2, len(starts), len(starts) // _SAMPLE_ROWS + 1)
    valid = [row for row in sample if not fault(data[starts[row] : ends[row]].decode())]
    return layout if (layout := Layout.of(data, starts[valid], ends[valid])).keys else None


def _limit_cells(columns: int, rows: int) -> None:
    if columns * rows > MAX_CELLS:
        raise UnreadableFile(
            f"its records have too few keys in common to make a table ({columns:,} different keys); "
            "declare the columns that you need, and set `input: {extra_columns: drop}`"
        )


def _values(data: bytes, starts: Ints, ends: Ints) -> tuple[pa.Array, Bytes]:
    """The text of each value, and its first byte, which tells its kind."""
    initials = np.frombuffer(data, np.uint8).take(starts)
    initials[starts == 0] = ord("n")
    is_string, is_null = initials == QUOTE, initials == ord("n")
    values = without(
        slices(data, starts + is_string, np.where(is_null, starts, ends - is_string)).view(pa.string()), is_null
    )
    if not is_string.any():
        return compact(values), initials
    if len(backslashes := np.flatnonzero(text_bytes(values) == BACKSLASH)):
        has_escape = np.zeros(len(values), bool)
        has_escape[np.searchsorted(text_buffers(values)[0], backslashes, side="right") - 1] = True
        values = changed(values, has_escape & is_string, unescaped)
    return changed(values, opens_nested(initials), compact), initials


def _opens_number(initials: Bytes) -> Flags:
    return (initials >= ord("-")) & (initials <= ord("9"))
