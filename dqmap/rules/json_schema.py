"""A JSON Schema of rules files, for editors."""

from collections.abc import Callable
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from dqmap.rules.kinds import Mask, Repair, ValueType
from dqmap.rules.masks import Kept
from dqmap.rules.model import RulesSpec

# dqmap reads every scalar as the text that was typed, where an editor sees `0`, `no` and `null` as other types.
_SCALAR = {"type": ["string", "number", "boolean", "null"]}
_NAMES = {"type": "array", "items": _SCALAR}


class _ForEditors(GenerateJsonSchema):
    def str_schema(self, schema: Any) -> JsonSchemaValue:
        return dict(_SCALAR)

    def datetime_schema(self, schema: Any) -> JsonSchemaValue:
        return dict(_SCALAR)

    def literal_schema(self, schema: Any) -> JsonSchemaValue:
        return {"enum": [*schema["expected"], *(int(text) for text in schema["expected"] if str(text).isdigit())]}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        found = super().default_schema(schema)
        return {key: value for key, value in found.items() if key != "default" or value not in (None, [])}

    def dict_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": "object", "additionalProperties": self.generate_inner(schema["values_schema"])}

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        return super().model_schema(schema) | {"type": ["object", "null"]}  # as in `note:`

    def function_before_schema(self, schema: Any) -> JsonSchemaValue:
        """A validator that rewrites a name, or a list of them, makes that a short form of the value."""
        full, expand = super().function_before_schema(schema), schema["function"]["function"]
        forms = [full]
        bare = [key for key in (*Repair.kinds, *Mask.kinds) if _rewrites(expand, key)]
        if full.get("type") == "array" and (_rewrites(expand, "name") or _rewrites(expand, ["name"])):
            forms.append(full["items"])
        elif _rewrites(expand, "name"):
            forms += [_SCALAR, *[_NAMES] * _rewrites(expand, ["name"])]
        elif bare:
            forms.append({"enum": bare})
            forms += [self.generate_inner(Kept.__pydantic_core_schema__)] * _rewrites(expand, {"keep_last": "4"})
        return {"anyOf": forms} if len(forms) > 1 else full


def _rewrites(expand: Callable[[Any], Any], sample: Any) -> bool:
    try:
        return bool(expand(sample) != sample)
    except ValueError:
        return False


def json_schema() -> dict[str, Any]:
    Kept.model_rebuild()
    schema = RulesSpec.model_json_schema(schema_generator=_ForEditors)
    column = schema["$defs"]["ColumnSpec"]["properties"]
    column["type"] = {"enum": list(ValueType.kinds), "description": column["type"]["description"]}
    return {"$schema": _ForEditors.schema_dialect, **schema, "title": "dqmap rules"}
