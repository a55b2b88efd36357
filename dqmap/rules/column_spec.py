"""A column as it is written in a rules file. The keys for types, repairs and checks come from their classes."""

from types import NoneType
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, create_model

from dqmap.config import Invalid, Model
from dqmap.errors import suggest
from dqmap.gates import CounterName
from dqmap.rules import checks, dates, forms, masks, money, numbers, repairs, types  # noqa: F401  (defining the kinds registers them)
from dqmap.rules.kinds import Check, Mask, Repair, ValueType


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [] if value is None else [value]


def _known_type(name: str) -> str:
    if name not in ValueType.kinds:
        raise Invalid(f"unknown type '{name}'; {suggest(name, ValueType.kinds)}")
    return name


def _one_of(kinds: dict[str, Any], noun: str, example: str, step: Any) -> Any:
    """`trim` is short for `{trim: }`."""
    step = {step: None} if isinstance(step, str) else step
    if not isinstance(step, dict) or len(step) != 1:
        raise Invalid(f"each {noun} is a name, or one name with its argument, as in {example}")
    [(name, argument)] = step.items()
    if name not in kinds:
        raise Invalid(f"unknown {noun} '{name}'; {suggest(name, kinds)}")
    if argument is not None and kinds[name].argument is None:
        raise Invalid(f"`{name}` takes no argument")
    if argument is None and kinds[name].argument is not None and NoneType not in get_args(kinds[name].argument):
        raise Invalid(f"`{name}` needs an argument")
    return step


def _one_repair(step: Any) -> Any:
    return _one_of(Repair.kinds, "repair", "[trim, {map: {ok: paid}}]", step)


def _one_mask(mask: Any) -> Any:
    """`{keep_last: 4}` is short for `{ends: {keep_last: 4}}`."""
    if isinstance(mask, dict) and any(key.startswith("keep") for key in mask):
        return {masks.Ends.key: mask}
    return _one_of(Mask.kinds, "mask", "redact, hash or {keep_first: 2, keep_last: 2}", mask)


def _keys_for(kinds: dict[str, Any]) -> dict[str, Any]:
    # Field names are made up, since keys such as `in` are Python keywords.
    return {
        f"kind_{key}": (kind.argument, Field(None, alias=key, description=kind.__doc__)) for key, kind in kinds.items()
    }


class _Keyed(Model):
    def given(self) -> dict[str, Any]:
        """The argument of each kind that was written, by key."""
        names = (name for name in type(self).model_fields if name in self.model_fields_set and name.startswith("kind_"))
        return {name.removeprefix("kind_"): getattr(self, name) for name in names}


if TYPE_CHECKING:
    RepairSpec = _Keyed
    MaskSpec = _Keyed
    _CheckKeys = _Keyed
else:
    RepairSpec = create_model("RepairSpec", __base__=_Keyed, **_keys_for(Repair.kinds))
    MaskSpec = create_model("MaskSpec", __base__=_Keyed, **_keys_for(Mask.kinds))
    _CheckKeys = create_model("_CheckKeys", __base__=_Keyed, **_keys_for(Check.kinds))


Texts = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class ColumnSpec(_CheckKeys):
    type: Annotated[str, AfterValidator(_known_type)] = Field("string", description="What the values are read as.")
    aliases: Texts = Field((), description="Other names in a header.")
    optional: bool = Field(False, description="A file may lack this column.")
    scale: Annotated[NonNegativeInt, Field(le=numbers.MAX_PRECISION)] | None = Field(
        None, description="Digits after the point: for a decimal 2 by default; for a timestamp's seconds 6, or 9."
    )
    precision: Annotated[int, Field(ge=1, le=numbers.MAX_PRECISION)] | None = Field(
        None, description="A decimal's digits in all."
    )
    format: Texts = Field(
        (),
        description="How a date or timestamp is written: one or more `strptime` patterns such as `%d/%m/%Y`, or "
        "`iso`, `epoch`, `epoch_ms`, `epoch_us`, `epoch_ns`, `excel` or `excel_1904`.",
    )
    timezone: str | None = Field(None, description="The zone of a timestamp with no offset, such as Europe/Berlin.")
    true_values: Texts = Field((), description="A bool's spellings of true, in place of the usual ones.")
    false_values: Texts = Field((), description="A bool's spellings of false, in place of the usual ones.")
    repair: Annotated[tuple[Annotated[RepairSpec, BeforeValidator(_one_repair)], ...], BeforeValidator(_listed)] = (
        Field((), description="Repairs, made in this order before the value is read as its type.")
    )
    nulls: Texts | None = Field(
        None, description="Null markers, in place of the file's. An empty value stays null unless this is `[]`."
    )
    default: str | None = Field(None, description="Takes the place of null.")
    required: bool = Field(False, description="The value is not null.")
    unique: bool = Field(False, description="No earlier clean row has this value.")
    reason: CounterName | None = Field(None, description="The counter for its rejects; by default BAD_<COLUMN>.")
    on_fail: Literal["reject", "warn", "clear", "abort"] = Field(
        "reject", description="`reject` the row, `warn` and keep it, `clear` the value and keep it, or `abort` the run."
    )
    mask: Annotated[MaskSpec, BeforeValidator(_one_mask)] | None = Field(
        None, description="Hides the value in the output: `redact`, `hash`, or `{keep_first: 2, keep_last: 2}`."
    )
    sensitive: bool | None = Field(None, description="Keeps values out of messages and reports. A mask implies it.")
    drop: bool = Field(False, description="The column is judged, and left out of the output.")
