"""Reads another tool's rules."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from dqmap.config import MAX_BYTES, Document
from dqmap.errors import UsageError
from dqmap.interop.draft import Draft
from dqmap.interop.frictionless import from_table_schema
from dqmap.interop.gx.suites import from_suite
from dqmap.interop.odcs import from_contract
from dqmap.rules.compiled import Rules


@dataclass(frozen=True)
class Imported:
    text: str  # a rules file
    skipped: list[str]  # what it leaves out, and why


def import_rules(
    file: str | os.PathLike[str],
    *,
    table: str | None = None,
    params: Mapping[str, str] | None = None,
    skip_unsupported: bool = False,
) -> Imported:
    """From a Great Expectations suite, a Frictionless Table Schema or an ODCS v3 contract. Raises `UsageError`."""
    path = Path(file)
    data = read_data(path)
    draft = Draft(f"Imported from {path.name}.")
    with draft.translating(path.name):
        if "expectations" in data:
            draft = from_suite(data, draft.title, params or {})
        elif data.get("kind") == "DataContract":
            from_contract(_without_nulls(data), draft, table)
        elif data.keys() & {"fields", "resources", "schema"}:
            from_table_schema(_without_nulls(data), draft, table, path.parent)
        else:
            raise UsageError(f"{path}: not a Great Expectations suite, a Frictionless Table Schema or an ODCS contract")
    if draft.refused and not skip_unsupported:
        advice = "Remove these, or pass --skip-unsupported for rules that check less and say so."
        raise UsageError("\n".join([f"{path}: cannot be imported:", *draft.refused, advice]))
    text = draft.text()
    rules = yaml.load(text, yaml.BaseLoader) or {}
    rules.pop("lookups", None)  # their files are found from wherever the rules are saved
    Rules(Document(f"{path}: the rules made from it are not valid", Path(), rules), {})
    return Imported(text, draft.refused)


class _TextLoader(yaml.SafeLoader):
    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        tag = super().resolve(kind, value, implicit)
        return self.DEFAULT_SCALAR_TAG if kind is yaml.ScalarNode and not tag.endswith((":null", ":merge")) else tag


def _without_nulls(data: Any) -> Any:
    """In a contract or a schema, a key whose value is null counts as absent."""
    if isinstance(data, dict):
        return {key: _without_nulls(value) for key, value in data.items() if value is not None}
    return [_without_nulls(item) for item in data] if isinstance(data, list) else data


def read_data(path: Path) -> dict[str, Any]:
    """JSON keeps its types. In YAML every scalar but a null is text."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        data = json.loads(content)
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        if path.suffix.lower() == ".json" and len(content) <= MAX_BYTES:
            raise UsageError(f"{path}: not valid JSON: {error}") from None
        Document.load(path)  # for its limits and messages
        try:
            data = yaml.load(content, _TextLoader)
        except (yaml.YAMLError, ValueError):
            raise UsageError(f"{path}: holds a YAML tag that cannot be read; remove it") from None
    if not isinstance(data, dict):
        raise UsageError(f"{path}: expected keys with values at the top")
    return data
