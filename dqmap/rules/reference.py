"""docs/reference.md, from the classes. To bring it up to date: python -m dqmap.rules.reference > docs/reference.md"""

import inspect
from collections.abc import Iterator, Mapping
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from dqmap.formats.options import InputOptions, OutputOptions
from dqmap.gates import Gate
from dqmap.rules.column_spec import ColumnSpec
from dqmap.rules.kinds import Check, Mask, Repair, ValueType
from dqmap.rules.model import CheckSpec, LayoutSpec, LookupSpec, RulesSpec, StageSpec, TestSpec

_INTRODUCTION = """\
# Rule reference

Every key of a rules file. [Rules](rules.md), [values](values.md) and [gates](gates.md) explain them with examples.
This page is generated from the source by `python -m dqmap.rules.reference > docs/reference.md`."""

_SECTIONS: dict[str, Any] = {
    "The file": RulesSpec,
    "`input`": InputOptions,
    "`layout`": LayoutSpec,
    "`columns`": ColumnSpec,
    "Types": ValueType.kinds,
    "Repairs": Repair.kinds,
    "Column checks": Check.kinds,
    "Masks": Mask.kinds,
    "`lookups`": LookupSpec,
    "`checks`": CheckSpec,
    "`stage`": StageSpec,
    "`gates`": Gate,
    "`output`": OutputOptions,
    "`tests`": TestSpec,
}


def reference() -> str:
    sections = (
        "\n".join([f"## {title}", "", *(_kinds(part) if isinstance(part, dict) else _keys(part))])
        for title, part in _SECTIONS.items()
    )
    return "\n\n".join([_INTRODUCTION, *sections]) + "\n"


def _keys(model: type[BaseModel]) -> Iterator[str]:
    yield "| Key | Default | Meaning |\n|---|---|---|"
    for name, field in model.model_fields.items():
        if not name.startswith("kind_"):  # these have a table of their own
            yield _row(f"`{field.alias or name}`", _default(field), f"{field.description or ''} {_choices(field)}")


def _kinds(kinds: Mapping[str, type]) -> Iterator[str]:
    yield "| Name | Meaning |\n|---|---|"
    for key, kind in sorted(kinds.items()):
        yield _row(f"`{key}`", inspect.getdoc(kind) or "")


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default_factory or field.default in (None, (), ""):
        return ""
    if isinstance(field.default, tuple):
        return f"`{list(field.default)}`"
    return f"`{str(field.default).lower()}`"


def _choices(field: FieldInfo) -> str:
    options = (field.annotation, *get_args(field.annotation))
    choices = [f"`{choice}`" for option in options if get_origin(option) is Literal for choice in get_args(option)]
    is_said = all(choice in (field.description or "") for choice in choices)
    return "" if is_said or len(choices) < 2 else f"One of {', '.join(choices)}."


def _row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"


if __name__ == "__main__":
    print(reference(), end="")
