"""Rules in the making, and their text."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache
from typing import Any

import yaml

from dqmap.config import Invalid
from dqmap.errors import UsageError, suggest
from dqmap.rules.text import checked_pattern

Keys = dict[str, Any]


@dataclass
class Draft:
    title: str
    input: Keys = field(default_factory=dict)
    layout: Keys = field(default_factory=dict)
    columns: dict[str, Keys] = field(default_factory=dict)
    lookups: dict[str, Keys] = field(default_factory=dict)
    compute: dict[str, str] = field(default_factory=dict)
    checks: dict[str, Keys] = field(default_factory=dict)
    unique: list[list[str]] = field(default_factory=list)
    gates: list[tuple[Keys, str]] = field(default_factory=list)  # each with a comment
    allow_empty: bool = True
    notes: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)

    @contextmanager
    def translating(self, what: str) -> Iterator[None]:
        """What raises `Invalid` inside, or is not shaped as its format says, is refused by name."""
        try:
            yield
        except Invalid as reason:
            self.refused.append(f"{what}: {reason}")
        except KeyError as key:
            self.refused.append(f"{what}: it lacks {key}")
        except (TypeError, ValueError, AttributeError, IndexError, ArithmeticError, RecursionError):
            self.refused.append(f"{what}: one of its values is not of the form that the format gives it")

    def column(self, name: str) -> Keys:
        if not isinstance(name, str):
            raise Invalid("a column's name must be text")
        return self.columns.setdefault(name, {})

    def fresh(self, *words: str, upper: bool = True) -> str:
        """A name that no column, check or counter has."""
        stem = re.sub(r"\W+", "_", "_".join(words)).strip("_")
        stem = re.sub(r"^(?=\d)", "_", stem.upper() if upper else stem.lower())
        counters = (check.get("counter", "") for check in self.checks.values())
        taken = {name.lower() for name in (*self.columns, *self.checks, *self.compute, *counters)}
        names = (f"{stem}_{number}" if number > 1 else stem for number in range(1, len(taken) + 2))
        return next(name for name in names if name.lower() not in taken)

    def text(self) -> str:
        lines = [_comment(line) for line in (self.title, *self.notes, *(f"NOT IMPORTED: {r}" for r in self.refused))]
        for section in ("input", "layout", "columns", "lookups", "compute", "checks"):
            if entries := getattr(self, section):
                lines += [f"{section}:", *(f"  {_entry(key, value)}" for key, value in entries.items())]
        lines += [f"unique: {_flow(self.unique)}"] if self.unique else []
        lines += ["gates:"] if self.gates else []
        lines += [f"  - {_flow(gate)} {_comment(note) if note else ''}".rstrip() for gate, note in self.gates]
        lines += ["allow_empty: true"] if self.allow_empty else []
        return "\n".join(lines) + "\n"


class _Dumper(yaml.SafeDumper):
    def represent_str(self, text: str) -> yaml.ScalarNode:
        has_quotes = "'" in text and not {'"', "\\"} & set(text)
        return self.represent_scalar(
            "tag:yaml.org,2002:str", text, '"' if has_quotes or not text.isprintable() else None
        )

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_str)
_Dumper.add_representer(type(None), lambda dumper, _: dumper.represent_str(""))


def _flow(value: Any) -> str:
    text = yaml.dump(
        [value], Dumper=_Dumper, default_flow_style=True, width=math.inf, allow_unicode=True, sort_keys=False
    )
    return text.strip()[1:-1]


def _entry(key: str, value: Any) -> str:
    return f"{_flow(key)}: {_flow(value)}"


def _comment(text: str) -> str:
    return "# " + "".join(character if character.isprintable() else " " for character in text)


def bound(value: Any, *, beyond: int = 0, percent: bool = False, whole: bool = False) -> Any:
    """A gate's bound. Gates are inclusive, so one that excludes `value` lies just `beyond` it: 1 above, -1 below."""
    number = Decimal(str(value))
    if beyond and whole and not percent:
        number = Decimal(math.floor(number) + 1 if beyond > 0 else math.ceil(number) - 1)
    elif beyond:
        number += beyond * Decimal(10) ** (number.adjusted() - 15 if number else -15)
    text = f"{number.normalize():f}"
    return (
        f"{text}%" if percent else int(text) if "." not in text else float(text) if repr(float(text)) == text else text
    )


def search_pattern(regex: str) -> str:
    """A regular expression of Python's, as RE2 spells it. Raises `Invalid` if RE2 has no such thing."""
    tokens = r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\{,(?=\d*\})"  # an escape, a class, or a repeat with no minimum
    return checked_pattern(re.sub(tokens, lambda token: {r"\Z": r"\z", "{,": "{0,"}.get(token[0], token[0]), regex))


def is_anchored(regex: str) -> bool:
    """Whether searching for it is plainly the same as matching the whole value."""
    bare = re.sub(r"\\.", "x", regex)
    return bare.startswith("^") and bare.endswith("$") and "|" not in bare and "(?" not in bare


def sql_name(name: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and name.lower() not in _keywords()
    return name if is_plain else '"' + name.replace('"', '""') + '"'


def sql_value(value: Any) -> str:
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    if not isinstance(value, int | float) or not math.isfinite(value):
        raise Invalid(f"{value!r} is not text, a finite number or a boolean")
    return str(value).lower()


@cache
def _keywords() -> frozenset[str]:
    import duckdb

    with duckdb.connect() as database:
        query = "select keyword_name from duckdb_keywords() where keyword_category <> 'unreserved'"
        return frozenset(word for (word,) in database.execute(query).fetchall())


def is_true(value: Any) -> bool:
    return str(value).lower() == "true"


def as_list(value: Any) -> list[Any]:
    return [] if value is None else value if isinstance(value, list) else [value]


def chosen(tables: list[Keys], name: str | None) -> Keys:
    """The only table, or the one that --table names."""
    by_name = {str(table.get("name")): table for table in tables}
    if name is None and len(tables) == 1:
        return tables[0]
    if name not in by_name:
        raise UsageError(f"choose a table with --table; {suggest(name or '', by_name)}")
    return by_name[name]


def listed_values(given: list[Any]) -> list[Any]:
    """Each is bare, or `{value: ...}`. Null is left out, since every check of values lets it pass."""
    return [item["value"] if isinstance(item, dict) else item for item in given if item is not None]
