"""The quarantine as one file. Parquet and JSON Lines hold it exactly; CSV is made safe to open in a spreadsheet."""

import codecs
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from dqmap.arrays import as_text, text_bytes
from dqmap.formats.options import OutputOptions
from dqmap.formats.writers import CsvWriter
from dqmap.reports.outline import Run, jobs
from dqmap.reports.text import visible
from dqmap.runtime.outputs import write_all
from dqmap.runtime.quarantine import SCHEMA, read_quarantine
from dqmap.storage import Location

_CONTROLS = "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]"  # all but tab and line ends
# Where the list separator is `;` or tab, a spreadsheet starts a cell after each of those and after each line end.
_CELL_START = r"(^|[;\t\r\n])"
_FORMULA = r"""([\p{Z}\x{feff}"]*(?:[=+@＝＋－＠]|-(?:\d[\d.,]*[^\d.,;\t\r\n]|[^\d;\t\r\n])))"""  # but not -12.5
_TEXTS = ("file", "reason", "rules", "column", "value", "message", "raw")


def write_parquet(run: Run, path: Path) -> None:
    write_all(reject_batches(run), Location.of(path), SCHEMA, OutputOptions())


def write_jsonl(run: Run, path: Path) -> None:
    schema = SCHEMA.set(SCHEMA.get_field_index("raw_bytes"), pa.field("raw_bytes", pa.string()))
    batches = (_replaced(batch, raw_bytes=_hexadecimal(batch["raw_bytes"])) for batch in reject_batches(run))
    write_all(batches, Location.of(path), schema, OutputOptions(format="jsonl"))


def write_csv(run: Run, path: Path) -> None:
    writer = CsvWriter(Location.of(path), SCHEMA, header=False)
    with writer.sink:
        if not all(map(_is_ascii, reject_batches(run))):
            writer.sink.write(codecs.BOM_UTF8)  # or Excel would garble those characters
        writer.write(pa.record_batch({name: [name] for name in SCHEMA.names}))
        for batch in reject_batches(run):
            writer.write(for_a_sheet(batch, lambda texts: _without_formulas(without_controls(texts))))


def reject_batches(run: Run) -> Iterator[pa.RecordBatch]:
    for job in jobs(run):
        yield from read_quarantine(job.quarantine or ())


def for_a_sheet(batch: pa.RecordBatch, mend: Callable[[pa.Array], pa.Array]) -> pa.RecordBatch:
    """Flat rejects, with `mend` applied to their text. Where it changes `raw`, `raw_bytes` holds what was there."""
    batch = _replaced(batch, rules=pc.binary_join(batch["rules"], ", "))
    mended = {name: mend(batch[name]) for name in _TEXTS}
    lost = pc.if_else(pc.equal(mended["raw"], batch["raw"]), None, batch["raw"].cast(pa.binary()))
    return _replaced(batch, **mended, raw_bytes=_hexadecimal(pc.coalesce(batch["raw_bytes"], lost)))


def without_controls(texts: pa.Array) -> pa.Array:
    data = text_bytes(texts)
    if data.min(initial=0x20) >= 0x20 and data.max(initial=0) < 0x7F:
        return texts
    affected = pc.match_substring_regex(texts, _CONTROLS).fill_null(False)
    spelled = [re.sub(_CONTROLS, lambda found: visible(found[0]), text) for text in texts.filter(affected).to_pylist()]
    return pc.replace_with_mask(texts, affected, pa.array(spelled, pa.string()))


def _without_formulas(texts: pa.Array) -> pa.Array:
    data = text_bytes(texts).tobytes()
    if not any(sign in data for sign in b"=+@-\xef\t\r"):
        return texts
    distinct = texts.dictionary_encode()
    quoted = pc.replace_substring_regex(distinct.dictionary, _CELL_START + _FORMULA, r"\1'\2")
    return pc.replace_substring_regex(quoted, r"^[\t\r]", r"'\0").take(distinct.indices)


def _hexadecimal(values: pa.Array) -> pa.Array:
    return pc.replace_with_mask(pa.nulls(len(values), pa.string()), values.is_valid(), as_text(values.drop_null()))


def _is_ascii(batch: pa.RecordBatch) -> bool:
    texts = (batch[name].flatten() if name == "rules" else batch[name] for name in _TEXTS)
    return all(text_bytes(column).max(initial=0) < 0x80 for column in texts)


def _replaced(batch: pa.RecordBatch, **columns: pa.Array) -> pa.RecordBatch:
    return pa.record_batch({name: columns.get(name, batch[name]) for name in batch.schema.names})
