"""Map-side joins. The table is read once, when the rules are loaded, and travels with them."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from dqmap.arrays import Ints, arrow_flags
from dqmap.config import Invalid, within
from dqmap.counters import Clocked
from dqmap.errors import UnreadableFile, suggest
from dqmap.formats.columns import Declared, Request, fold
from dqmap.formats.files import InputFile, matching_files
from dqmap.formats.readers import open_source
from dqmap.formats.source import Cursor
from dqmap.rules.cells import Cells
from dqmap.rules.column import Column, Reading
from dqmap.rules.key_index import NOT_FOUND, KeyIndex
from dqmap.rules.kinds import Notation
from dqmap.rules.model import LookupSpec
from dqmap.rules.rows import Rows, cells_of, combined, plain_column, voided
from dqmap.rules.typed import missing
from dqmap.storage import Location

MAX_BYTES = 256 << 20  # of the key and added columns in memory


class Lookup:
    def __init__(self, name: str, spec: LookupSpec, known: Mapping[str, Column], folder: Path) -> None:
        self.id, self.spec, self.key = f"{name}.lookup", spec, tuple(spec.key)
        for own in self.key:
            if own not in known:
                raise Invalid(f"unknown column '{own}'; {suggest(own, known)}", "key")
        if spec.input.footer:
            raise Invalid("a lookup's footer is not checked; skip that line with `comment`", "input", "footer")
        first = known[self.key[0]]
        self.reason = spec.reason or first.reason
        self.message = f"{' with '.join(self.key)} is not in the lookup {name}"
        self.clears = spec.on_fail == "clear" and not any(known[own].spec.required for own in self.key)
        self.added, self.clocks = [], set[Clocked]()
        for added, column in spec.add.items():
            with within("add", added):
                self.added.append(Column(added, column, spec.input))
        keys = [_key_column(known[own], spec) for own in self.key]
        with within("file"):
            self.files = _find(spec.file, folder)
            self._load(keys)

    def apply(self, rows: Rows) -> None:
        key, codes = combined([rows.readings[name].cells for name in self.key])
        places = self.index.find(key)
        absent = Cells(key[0], codes).rows((places == NOT_FOUND) & ~np.logical_or.reduce(list(map(missing, key))))
        kept = self.clears or self.spec.on_fail == "warn"
        rows.fail(self.reason, self.id, absent, self.message, self.key[0], kept)
        if self.clears and len(absent):
            for name in self.key:
                rows.clear(name, absent)
        unknown = rows.hopeless(self.key) | rows.marked([] if kept else [absent])
        for column, values in zip(self.added, self.table, strict=True):
            found = values.take(np.where(places == NOT_FOUND, len(values) - 1, places))
            cells, mistyped = voided(Cells(found, codes), unknown)
            rows.readings[column.name] = Reading(cells, cells, mistyped)

    def _load(self, keys: Sequence[Column]) -> None:
        names = [self.spec.key[own] or own for own in self.key]
        columns = [*zip(names, keys, strict=True), *((column.name, column) for column in self.added)]
        if len({fold(name) for name, _ in columns[: len(keys)]}) < len(keys):
            raise Invalid("the key names one of the file's columns twice")
        batches, size = [], 0
        for number, file in enumerate(self.files):
            for lines, arrays in self._read(file, columns):
                keyed = ~np.logical_or.reduce([missing(array) for array in arrays[: len(keys)]])
                arrays += [pa.array(np.full(len(lines), number, np.int32)), pa.array(lines, pa.int64())]
                batches.append([array.filter(arrow_flags(keyed)) for array in arrays])
                if (size := size + sum(array.nbytes for array in batches[-1][:-2])) > MAX_BYTES:
                    raise Invalid(f"its columns pass the limit of {MAX_BYTES >> 20} MiB; join it in a `sql` step")
        types = [*(column.type.arrow for _, column in columns), pa.int32(), pa.int64()]
        *whole, numbers, found_at = (
            pa.chunked_array([batch[place] for batch in batches], type).combine_chunks()
            for place, type in enumerate(types)
        )
        self.index = KeyIndex(whole[: len(keys)])
        if self.index.repeat:
            first, later = (f"{self.files[numbers[row].as_py()].name}:{found_at[row]}" for row in self.index.repeat)
            raise Invalid(f"{later} repeats the key of {first}; a lookup has one row for each key")
        # The last value of each column is for the rows that find none.
        self.table = [
            pa.concat_arrays([values, pa.array([column.default], values.type)])
            for column, values in zip(self.added, whole[len(keys) :], strict=True)
        ]

    def _read(self, file: InputFile, columns: Sequence[tuple[str, Column]]) -> Iterator[tuple[Ints, list[pa.Array]]]:
        declared = {name: Declared(name, c.type.arrow, c.spec.aliases, c.spec.optional) for name, c in columns}
        options = self.spec.input.model_copy(update={"extra_columns": "drop"})
        try:
            source, above = open_source(file, Request(options, tuple(declared.values()))), 0
            notation = Notation.of(options, source.spelling)
            for split in source.splits(file.size + 1):
                for block in source.read(split, cursor := Cursor()):
                    batch, lines = block.batch, above + block.places.lines(block.numbers)
                    faults = [(above + block.places.lines(broken.rows), broken) for broken in block.broken]
                    readings = [column.read(cells_of(batch, name), notation) for name, column in columns]
                    for (_, column), reading in zip(columns, readings, strict=True):
                        self.clocks |= {(column.name, zoned) for zoned, values in reading.clocks if values.any()}
                    faults += [(lines[failure.rows], failure) for reading in readings for failure in reading.failures]
                    for where, failure in faults:
                        if len(where) and not failure.kept:
                            why = failure.message if isinstance(failure.message, str) else failure.message[0].as_py()
                            raise Invalid(f"{file.name}:{where[0]}: {why}; a lookup file must be clean")
                    yield lines, [reading.cells.array() for reading in readings]
                above += cursor.lines
        except (UnreadableFile, OSError) as error:
            raise Invalid(f"{file.name} cannot be read: {error}") from None


def _key_column(column: Column, spec: LookupSpec) -> Column:
    """Reads the file's key as the row's type, in the row's spelling or the standard one."""
    own = column.spec
    spellings = {
        "format": own.format and (*own.format, "iso"),
        "true_values": own.true_values and (*own.true_values, "true"),
        "false_values": own.false_values and (*own.false_values, "false"),
        "aliases": own.aliases,
        "nulls": spec.input.nulls,
    }
    return plain_column(column, **{key: value for key, value in spellings.items() if value})


def _find(address: str, folder: Path) -> list[InputFile]:
    location = Location.of(address if "://" in address else folder / Path(address).expanduser())
    if not (files := list(matching_files(location))):
        raise Invalid(f"no file at {location}; a path is relative to the rules file")
    return files
