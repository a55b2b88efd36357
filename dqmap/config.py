"""YAML files read into strict models, with every mistake traced to its line."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from dqmap.errors import UsageError, suggest

MAX_BYTES = 16 << 20
MAX_VALUES = 1_000_000  # with aliases expanded; a long one counts again for each 100 characters
MAX_DEPTH = 64

KeyPath = tuple[str | int, ...]
ModelT = TypeVar("ModelT", bound=BaseModel)


class Invalid(ValueError):
    """A mistake at `path`, counted from the part of the file that is being looked at."""

    def __init__(self, message: str, *path: str | int) -> None:
        super().__init__(message)
        self.path: KeyPath = path


@contextmanager
def within(*path: str | int) -> Iterator[None]:
    """Mistakes found inside lie under `path`."""
    try:
        yield
    except Invalid as mistake:
        mistake.path = (*path, *mistake.path)
        raise


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            known = [info.alias or name for name, info in cls.model_fields.items()]
            for key in given:
                if key not in known:
                    raise Invalid(f"unknown key '{key}'; {suggest(str(key), known)}", key)
        return {} if given is None else given


@dataclass
class Document:
    """A YAML file's data. Every scalar is the text that was typed; only an empty one is None."""

    name: str
    folder: Path
    data: Any = None
    lines: dict[KeyPath, int] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> "Document":
        document = cls(str(path), path.absolute().parent)
        try:
            with path.open("rb") as file:
                text = file.read(MAX_BYTES + 1)
            if len(text) > MAX_BYTES:
                raise UsageError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MiB")
            document.data = _Builder(document, text).build()
        except OSError as error:
            raise UsageError(f"{path}: cannot be read: {error.strerror}") from None
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise UsageError(f"{path}:{line}: not valid YAML: {error.problem}{_yaml_hint(error, text)}") from None
        except yaml.YAMLError:
            raise UsageError(f"{path}: not text in the UTF-8 encoding; save it as UTF-8") from None
        if document.data is None:  # as rules, it would let every row pass
            raise UsageError(f"{path}: it is empty; was it cut short?")
        return document

    def parse(self, model: type[ModelT]) -> ModelT:
        try:
            return model.model_validate(self.data)
        except ValidationError as error:
            mistakes = []
            for detail in error.errors():
                cause = detail.get("ctx", {}).get("error")
                message = str(cause or detail["msg"][0].lower() + detail["msg"][1:])
                if detail["type"] in ("model_type", "dict_type"):
                    message = "expected keys with values, such as {key: value}"
                elif detail["type"] in ("list_type", "tuple_type"):
                    message = "expected a list, such as [a, b]"
                mistakes.append(self._describe((*detail["loc"], *getattr(cause, "path", ())), message))
            raise UsageError("\n".join(mistakes[:20])) from None

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Turns a mistake found inside into an error that names its file and line."""
        try:
            yield
        except Invalid as mistake:
            raise UsageError(self._describe(mistake.path, str(mistake))) from None

    def _describe(self, path: KeyPath, message: str) -> str:
        lines = [self.lines[path[:size]] for size in range(len(path) + 1) if path[:size] in self.lines]
        place = f"{self.name}:{lines[-1]}" if lines else self.name
        return ": ".join(filter(None, [place, ".".join(map(str, path)), message]))


def _yaml_hint(error: yaml.MarkedYAMLError, text: bytes) -> str:
    if "escape" in str(error.problem):
        return "; put text that holds a backslash in single quotes"
    if "cannot start any token" in str(error.problem) or "tab" in str(error.problem):
        return "; indent with spaces, not tabs, and quote a value that starts with a symbol"
    if "\u00a0".encode() in text:
        return "; the file has no-break spaces, as text copied from a web page may: retype them"
    return ""


class _Builder:
    """Builds data from parser events, so that limits apply before anything is expanded."""

    def __init__(self, document: Document, text: bytes) -> None:
        self.document = document
        self.events = yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        self.anchors: dict[str | None, tuple[Any, int, int]] = {}  # each one's value, size and height
        self.values = self.deepest = 0

    def build(self) -> Any:
        data = None
        for event in self.events:
            if isinstance(event, yaml.NodeEvent):
                if data is not None:
                    raise self._mistake(event, "a second document; remove the `---` line above")
                data = self._value(event, ())
        return data

    def _value(self, event: Any, path: KeyPath) -> Any:
        self.document.lines.setdefault(path, event.start_mark.line + 1)
        before, deepest_before, self.deepest = self.values, self.deepest, 0
        self._reach(event, len(path))
        value: Any
        size = 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self._mistake(event, f"no anchor named '{event.anchor}'; quote a value that starts with *")
            value, size, height = self.anchors[event.anchor]
            self._reach(event, len(path) + height)
        elif isinstance(event, yaml.ScalarEvent):
            value = event.value if event.value or event.style else None
            size += len(event.value) // 100
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, (*path, index)) for index, item in enumerate(self._children())]
        else:
            value = self._mapping(path)
        self.values += size
        if self.values > MAX_VALUES:
            raise self._mistake(event, f"more than the limit of {MAX_VALUES:,} values, with aliases expanded")
        if event.anchor:
            self.anchors[event.anchor] = value, self.values - before, self.deepest - len(path)
        self.deepest = max(self.deepest, deepest_before)
        return value

    def _reach(self, event: Any, depth: int) -> None:
        self.deepest = depth
        if depth > MAX_DEPTH:
            raise self._mistake(event, f"nested deeper than the limit of {MAX_DEPTH}")

    def _mapping(self, path: KeyPath) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key in self._children():
            if not isinstance(key, yaml.ScalarEvent):
                raise self._mistake(key, "a key must be plain text; quote it")
            if key.value in own:
                raise self._mistake(key, f"the key '{key.value}' is repeated; keep one")
            self.document.lines[(*path, key.value)] = key.start_mark.line + 1 if key.start_mark else 1
            value = self._value(next(self.events), (*path, key.value))
            if key.value == "<<" and not key.style:
                for base in value if isinstance(value, list) else [value]:
                    if not isinstance(base, dict):
                        raise self._mistake(key, "`<<` merges mappings only")
                    merged = base | merged
            else:
                own[key.value] = value
        return merged | own

    def _children(self) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def _mistake(self, event: Any, message: str) -> UsageError:
        return UsageError(f"{self.document.name}:{event.start_mark.line + 1}: {message}")
