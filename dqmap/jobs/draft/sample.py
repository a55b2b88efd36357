"""Rows from several places in several files, as text."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, islice
from typing import TypeVar

import numpy as np
import pyarrow as pa

from dqmap.counters import WRONG_FIELDS
from dqmap.errors import UnreadableFile, UsageError, os_errors_as_run_errors
from dqmap.formats.columns import Request
from dqmap.formats.delimited import DelimitedSource
from dqmap.formats.files import Address, InputFile, find_files
from dqmap.formats.options import InputOptions
from dqmap.formats.readers import open_source
from dqmap.formats.sheets import SheetSource
from dqmap.formats.source import Block, Cursor, Source
from dqmap.mapper import Spelling
from dqmap.rules.typed import spelled
from dqmap.storage import Location

MAX_FILES = 12
MAX_CELLS = 1_000_000
MAX_TITLES = 20
PLACES = 4  # in each large file
TAIL_BYTES = 2 << 20
_TOTAL = re.compile(
    r"(?i)\W*((?:grand )?total[es]?|totaal|sum|summe|summa|gesamt(?:summe)?)"
    r"(?: rows| records)?[ :\"]*(?:[,;|\t]|[ :]\d|$)"
)

T = TypeVar("T")


@dataclass
class Sample:
    spelling: Spelling
    has_header: bool  # the names come from a line of text, which may be data after all
    titles: int  # lines above the first file's header
    rows: int = 0
    footer: str | None = None  # a pattern for the line of totals that ends every file
    some_totals: bool = False  # only some files end in such a line
    columns: dict[str, pa.Array] = field(default_factory=dict)
    sometimes: set[str] = field(default_factory=set)  # the columns that some files lack
    types: dict[str, pa.DataType | None] = field(default_factory=dict)  # as stored; None where files differ
    broken: Counter[str] = field(default_factory=Counter)  # scaled to the rows that were taken


def take_sample(inputs: Sequence[Address], options: InputOptions) -> Sample:
    names = map(str, count())
    with os_errors_as_run_errors(), tempfile.TemporaryDirectory(prefix="dqmap-") as scratch:
        files = _evenly(find_files(inputs, lambda: Location.of(scratch) / next(names)), MAX_FILES)
        if not files:
            raise UsageError("there is no file to draft rules from")
        sample, totals = _sample(files, options)
        if len(totals) > 1 or None in totals:
            return replace(sample, some_totals=any(totals))
        footer = rf"\W*{totals.pop()}\b.*"
        return replace(_sample(files, options.model_copy(update={"footer": footer}))[0], footer=footer)


def _sample(files: Sequence[InputFile], options: InputOptions) -> tuple[Sample, set[str | None]]:
    """Also gives each file's `_total`."""
    sample, request, tables, totals = None, Request(options), [], set()
    for file in files:
        try:
            source, titles = _below_titles(file, request)
            sample = sample or Sample(source.spelling, isinstance(source, DelimitedSource), titles)
            request = request.following(source.schema.names)
            blocks = list(_blocks(source))
            totals.add(_total(source))
        except UnreadableFile as error:
            raise UnreadableFile(f"{file.name}: {error}") from None
        tables.append(pa.table(dict.fromkeys(source.schema.names, pa.array([], pa.string()))))
        for each in source.schema:
            sample.types[each.name] = each.type if sample.types.get(each.name, each.type) == each.type else None
        for block in blocks:
            batch = block.batch
            most = max(MAX_CELLS // (len(files) * len(blocks) * max(batch.num_columns, 10)), 20)
            for failure in block.broken:
                sample.broken[failure.reason] += round(len(failure.rows) * min(1, most / block.read))
            if len(batch) > most:  # half are neighbours, to show repeated keys
                rest = np.random.default_rng(0).choice(len(batch) - most // 2, most // 2, replace=False) + most // 2
                batch = batch.take(np.append(np.arange(most // 2), np.sort(rest)))
            tables.append(pa.table({name: spelled(batch[name]) for name in batch.schema.names}))
    table = pa.concat_tables(tables, promote_options="default")
    if not sample or not table.num_columns:
        raise UnreadableFile(f"{files[0].name}: it has no columns to draft rules for")
    sample.rows, sample.columns = len(table), {name: table[name].combine_chunks() for name in table.column_names}
    sample.sometimes = {*table.column_names} - set.intersection(*({*each.column_names} for each in tables))
    return sample, totals


def _total(source: Source) -> str | None:
    """The label of a last line of totals, which could pass for a row and double every sum."""
    if not isinstance(source, DelimitedSource | SheetSource):
        return None
    tail = source.splits(TAIL_BYTES)[-1]
    if tail.length > 2 * TAIL_BYTES:  # a large file that cannot be split
        return None
    lines: dict[tuple[int, int], str] = {}
    for place, block in enumerate(source.read(tail, Cursor())):
        rows = block.batch[-20:]
        cells = zip(*(spelled(column).fill_null("").to_pylist() for column in rows.columns), strict=True)
        lines |= {(place, number): ",".join(row) for number, row in zip(block.numbers[-20:], cells, strict=False)}
        for failure in block.broken:
            lines[place, failure.rows[-1]] = block.places.raw(failure.rows[-1:])[0][0].as_py()
    labels = [found[1] if (found := _TOTAL.match(lines[key])) else None for key in sorted(lines)]
    return labels[-1] if labels and labels.count(labels[-1]) == 1 else None  # if it repeats, it is a value


def _below_titles(file: InputFile, request: Request) -> tuple[Source, int]:
    """With no rules to name the columns, the header is the first line that names most fields of the rows below."""
    refusal = None
    for titles in range(MAX_TITLES):
        options = request.options.model_copy(update={"skip_lines": titles}) if titles else request.options
        try:
            if not _fits(source := open_source(file, Request(options, known_extras=request.known_extras))):
                continue
        except UnreadableFile as error:
            refusal = refusal or error
            continue
        if refusal:  # the header was refused, as for a repeated name, and this line is a row
            raise refusal
        return source, titles
    return open_source(file, request), 0


def _fits(source: Source) -> bool:
    names = source.schema.names
    named = sum(not re.fullmatch(r"column_\d+", name) for name in names)
    if len(names) == 1 and isinstance(source, DelimitedSource):  # a title, unless nothing wider follows
        return False
    block = next(_blocks(source), None)
    misfits = sum(len(failure.rows) for failure in block.broken if failure.reason == WRONG_FIELDS) if block else 0
    return 2 * named >= len(names) and (not block or 2 * misfits <= block.read)


def _blocks(source: Source) -> Iterator[Block]:
    for split in _evenly(source.splits(max(source.file.size // PLACES, 4 << 20)), PLACES):
        yield from islice(source.read(split, Cursor()), 1)


def _evenly(items: Sequence[T], most: int) -> Sequence[T]:
    return items if len(items) <= most else [items[place * (len(items) - 1) // (most - 1)] for place in range(most)]
