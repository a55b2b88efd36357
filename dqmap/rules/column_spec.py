"""A column as it is written in a rules file. The keys for types, repairs and checks come from their classes."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, create_model

from dqmap.config import Invalid, Model
from dqmap.errors import suggest
from dqmap.gates import CounterName
from dqmap.rules import checks, repairs, types  # noqa: F401  (defining the kinds registers them)
from dqmap.rules.kinds import Check, Repair, ValueType


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [] if value is None else [value]


def _known_type(name: str) -> str:
    if name not in ValueType.kinds:
        raise Invalid(f"unknown type '{name}'; {suggest(name, ValueType.kinds)}")
    return name


def _one_repair(step: Any) -> Any:
    """`trim` is short for `{trim: }`."""
    step = {step: None} if isinstance(step, str) else step
    if not isinstance(step, dict) or len(step) != 1:
        raise Invalid("each repair is a name, or one name with its argument, as in [trim, {map: {ok: paid}}]")
    [(name, argument)] = step.items()
    if name not in Repair.kinds:
        raise Invalid(f"unknown repair '{name}'; {suggest(name, Repair.kinds)}")
    if (argument is None) != (Repair.kinds[name].argument is None):
        raise Invalid(f"`{name}` takes no argument" if argument is not None else f"`{name}` needs an argument")
    return step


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
    _CheckKeys = _Keyed
else:
    RepairSpec = create_model("RepairSpec", __base__=_Keyed, **_keys_for(Repair.kinds))
    _CheckKeys = create_model("_CheckKeys", __base__=_Keyed, **_keys_for(Check.kinds))


class ColumnSpec(_CheckKeys):
    type: Annotated[str, AfterValidator(_known_type)] = "string"
    aliases: Annotated[tuple[str, ...], BeforeValidator(_listed)] = Field((), description="Other names in a header.")
    optional: bool = Field(False, description="A file may lack this column.")
    repair: Annotated[tuple[Annotated[RepairSpec, BeforeValidator(_one_repair)], ...], BeforeValidator(_listed)] = ()
    required: bool = Field(False, description="The value is not null.")
    reason: CounterName | None = Field(None, description="The counter for its rejects; by default BAD_<COLUMN>.")
    on_fail: Literal["reject"] = "reject"
