"""One declared column, bound to its type and ready to run."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqmap.arrays import Flags, arrow_flags, flags, without
from dqmap.config import Invalid, within
from dqmap.formats.options import InputOptions
from dqmap.mapper import Change, Failure
from dqmap.rules.causes import causes_of
from dqmap.rules.cells import Cells
from dqmap.rules.column_spec import ColumnSpec
from dqmap.rules.kinds import YAML_NULLS, Check, Mask, Notation, Repair, ValueType
from dqmap.rules.text import matches_any, trimmed
from dqmap.rules.typed import by_kind, missing, plain, spelled


@dataclass
class Reading:
    """A column of one batch, read as its type."""

    cells: Cells
    as_read: Cells
    mistyped: Flags  # by value
    changes: list[Change] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    clocks: list[tuple[bool, Flags]] = field(default_factory=list)  # the values with an offset, and those without


class Column:
    def __init__(self, name: str, spec: ColumnSpec, options: InputOptions) -> None:
        self.name, self.spec = name, spec
        self.reason = spec.reason or "BAD_" + re.sub(r"\W+", "_", name).strip("_").upper()
        self.type = _bound_type(spec)
        self.is_text = self.type.arrow == pa.string()
        self.nulls = options.nulls if spec.nulls is None else spec.nulls
        if spec.nulls and "" in options.nulls:
            self.nulls += ("",)
        with within("default"):
            self.default = (
                None if spec.default is None or spec.default in YAML_NULLS else self.type.literal(spec.default)
            )
        self.repairs: list[Repair] = []
        for place, step in enumerate(spec.repair):
            [(key, argument)] = step.given().items()
            with within("repair", place):
                self.repairs.append(Repair.kinds[key](argument, spec.model_copy(update={"nulls": self.nulls})))
        self.checks: list[Check] = []
        for key, argument in spec.given().items():
            with within(key):
                self.checks.append(Check.kinds[key](argument, self.type))
        self.mask: Mask | None = None
        if spec.mask:
            [(key, argument)] = spec.mask.given().items()
            with within("mask"):
                self.mask = Mask.kinds[key](argument)
            if spec.sensitive is False:
                raise Invalid("a masked column is always sensitive", "sensitive")
        self.sensitive = bool(spec.sensitive or spec.mask)
        self.aborts = spec.on_fail == "abort"
        self.output_type = pa.string() if self.mask else self.type.arrow

    @property
    def check_ids(self) -> list[str]:
        keys = ["type", *["required"] * self.spec.required, *(check.key for check in self.checks)]
        return [f"{self.name}.{key}" for key in keys]

    @property
    def ids(self) -> list[str]:
        """Of its checks and repairs."""
        keys = [*(repair.key for repair in self.repairs), *["default"] * (self.default is not None)]
        return [*self.check_ids, *(f"{self.name}.{key}" for key in dict.fromkeys(keys))]

    def read(self, as_read: Cells, notation: Notation) -> Reading:
        """Repairs, null markers, type and default. The cells may be text, typed, or a sparse union of such."""
        if as_read.values.type != pa.string():
            as_read = as_read.holding(plain(as_read.values))
        reading = Reading(as_read, as_read, np.zeros(len(as_read.values), bool))
        kinds = [as_read.values] if as_read.values.type == pa.string() else by_kind(as_read.values)
        if self.is_text and (len(kinds) > 1 or kinds[0].type != pa.string()):  # repairs apply to all that is spelled
            text = [spelled(kind) for kind in kinds if kind.type != pa.binary()]
            kinds = [kind for kind in kinds if kind.type == pa.binary()] + ([pc.coalesce(*text)] if text else [])
        parts, causes = [], []
        for kind in kinds:
            if kind.null_count == len(kind):
                values = pa.nulls(len(kind), self.type.arrow)
            else:
                kind = self._repaired(kind, reading) if kind.type == pa.string() else self._without_typed_markers(kind)
                values, zoned = self.type.read(kind, notation)
                if zoned is not None:
                    present = ~missing(values)
                    reading.clocks += [(True, present & zoned), (False, present & ~zoned)]
            parts.append(values)
            if values.null_count > kind.null_count:
                failed = missing(values) & ~missing(kind)
                reading.mistyped |= failed
                causes.append(causes_of(kind, failed, self.type, notation))
        reading.cells = as_read.holding(parts[0] if len(parts) == 1 else pc.coalesce(*parts))
        if causes:
            why = pc.coalesce(*(cause.cast(pa.string()) for cause in causes)) if len(causes) > 1 else causes[0]
            self._fail("type", why, reading.mistyped, reading, loses_value=True)
        if self.default is not None and reading.cells.values.null_count:
            absent = missing(reading.cells.values) & ~reading.mistyped
            reading.cells = as_read.holding(pc.if_else(arrow_flags(absent), self.default, reading.cells.values))
            self._changed("default", absent, as_read.values, reading.cells.values, reading)
        return reading

    def check(self, reading: Reading) -> None:
        values = reading.cells.values
        if not self.checks and not values.null_count:
            return
        null, failed = missing(values), np.zeros(len(values), bool)
        if self.spec.required and values.null_count:
            self._fail("required", "is missing", null & ~reading.mistyped, reading)
        for check in self.checks:
            if (passes := check.passes(values)).false_count:
                failing = flags(pc.invert(passes)) & ~null
                self._fail(check.key, check.message, failing, reading)
                failed |= failing
        if self.spec.on_fail == "clear" and not self.spec.required:
            reading.cells = reading.cells.holding(without(values, failed))

    def accepts(self, text: pa.Array, notation: Notation) -> Flags:
        """Which values pass, without the cost of saying why the others do not. `default` is not applied."""
        cells = Cells(text)
        text = self._repaired(text, Reading(cells, cells, np.zeros(len(text), bool)))
        values = (
            self.type.parse(text, notation) if text.null_count < len(text) else pa.nulls(len(text), self.type.arrow)
        )
        passes = ~missing(values)
        for check in self.checks:
            passes &= flags(check.passes(values))
        return passes if self.spec.required else passes | missing(text)

    def masked(self, cells: Cells) -> Cells:
        """As they go to the output."""
        return cells.holding(self.mask.apply(spelled(cells.values))) if self.mask else cells

    def _repaired(self, text: pa.Array, reading: Reading) -> pa.Array:
        start = text = self._without_markers(text)
        changed: dict[str, tuple[Flags, pa.Array, pa.Array]] = {}
        for repair in self.repairs:
            if (mended := repair.apply(text)) is not text and (differs := _differences(text, mended)).any():
                earlier, before, _ = changed.get(repair.key, (differs, text, mended))  # a row counts once per id
                changed[repair.key], text = (earlier | differs, before, mended), mended
        for key, change in changed.items():
            self._changed(key, *change, reading)
        text = text if self.is_text else trimmed(text)
        return text if text is start else self._without_markers(text)

    def _without_markers(self, text: pa.Array) -> pa.Array:
        return without(text, matches_any(text, self.nulls))

    def _without_typed_markers(self, values: pa.Array) -> pa.Array:
        """A marker such as -999 or 9999-12-31 means null in a typed cell too."""
        markers = [marker for marker in self.nulls if marker]
        if not markers or pa.types.is_nested(values.type):
            return values
        marked = matches_any(spelled(values), markers)
        for marker in markers:
            with suppress(Invalid):
                value = self.type.literal(marker)
                marked |= flags(pc.equal(self.type.convert(values), value))
        return without(values, marked)

    def _changed(self, key: str, where: Flags, before: pa.Array, after: pa.Array, reading: Reading) -> None:
        cells = reading.as_read
        if len(rows := cells.rows(where)):
            show = partial(_before_and_after, cells.holding(before), cells.holding(after))
            reading.changes.append(Change(f"{self.name}.{key}", self.name, rows, show))

    def _fail(self, key: str, why: str | pa.Array, where: Flags, reading: Reading, loses_value: bool = False) -> None:
        """`where`, and `why` if it is an array, are by value."""
        if not len(rows := reading.as_read.rows(where)):
            return
        if isinstance(why, str):
            message = f"{self.name} {why}"
        else:
            causes = reading.as_read.holding(why).at(rows).dictionary_encode()
            texts = pc.binary_join_element_wise(self.name, causes.dictionary, " ")
            message = pa.DictionaryArray.from_arrays(causes.indices, texts, safe=False)
        clears = loses_value or self.spec.on_fail == "clear"
        kept = self.spec.on_fail in ("warn", "clear") and not (clears and self.spec.required)
        values = spelled(reading.as_read.at(rows))
        reading.failures.append(Failure(self.reason, rows, message, f"{self.name}.{key}", self.name, values, kept))


def _bound_type(spec: ColumnSpec) -> ValueType:
    for key in sorted(spec.model_fields_set):
        owners = [name for name, kind in ValueType.kinds.items() if key in kind.keys]
        if owners and spec.type not in owners:
            raise Invalid(f"applies to the type {' or '.join(owners)}, and this column's type is {spec.type}", key)
    return ValueType.kinds[spec.type](spec)


def _differences(before: pa.Array, after: pa.Array) -> Flags:
    differs = flags(pc.not_equal(before, after))
    return differs | (missing(after) & ~missing(before)) if after.null_count > before.null_count else differs


def _before_and_after(before: Cells, after: Cells, row: int) -> tuple[str | None, str | None]:
    rows = np.array([row])
    return spelled(before.at(rows))[0].as_py(), spelled(after.at(rows))[0].as_py()
