"""`${name}` in paths, commands and queries. A value is always one value: it adds no folder, argument or SQL."""

import glob
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path
from urllib.parse import quote

from dqmap.config import Invalid
from dqmap.errors import suggest
from dqmap.storage import Location

PLACEHOLDER = re.compile(r"\$\$\{|\$\{([^{}]*)\}")
_DATE = re.compile(r"date(?P<days>[+-]\d{1,5})?(?::(?P<format>.+))?")
_SQL_PIECE = re.compile(
    r"""--[^\n]*|/\*.*?\*/|"[^"]*"|(?:\b(?P<type>date|timestamp|interval)\s+)?(?P<value>'(?:[^']|'')*'|\$\{[^{}]*\})""",
    re.DOTALL | re.IGNORECASE,
)


class Params:
    def __init__(self, values: Mapping[str, str | None], folder: Path) -> None:
        self.values, self.folder = {"date": date.today().isoformat(), **values}, folder
        self.used: set[str] = set()

    def value(self, name: str) -> str:
        if name.startswith("env."):
            if name[4:] not in os.environ:
                raise Invalid(f"the environment has no variable {name[4:]}")
            return os.environ[name[4:]]
        if day := _DATE.fullmatch(name):
            try:
                moved = date.fromisoformat(self.values["date"] or "") + timedelta(int(day["days"] or 0))
            except (ValueError, OverflowError):
                raise Invalid("the parameter `date` is not a date; write it as -D date=2026-03-04") from None
            return moved.strftime(day["format"] or "%Y-%m-%d")
        if name not in self.values:
            raise Invalid(f"unknown parameter '{name}'; {suggest(name, self.values)} (for a plain ${{, write $${{)")
        if (value := self.values[name]) is None:
            raise Invalid(f"the parameter '{name}' has no value; give it with -D {name}=VALUE")
        self.used.add(name)
        return value

    def text(self, template: str, spell: Callable[[str, re.Match[str]], str] = lambda value, found: value) -> str:
        return PLACEHOLDER.sub(lambda found: "${" if found[1] is None else spell(self.value(found[1]), found), template)

    def uri(self, template: str) -> str:
        return self.text(template, lambda value, found: quote(value, safe="") if found.start() else value)

    def path(self, template: str) -> Location:
        return self._locate(self.text(template, _one_name), str)

    def pattern(self, template: str) -> Location:
        """For input. Only the template's own `*`, `?` and `[` match anything."""
        plain = self.path(template)
        if not glob.has_magic(plain.name) or plain.exists():
            return plain
        escaped = self.text(template, lambda value, found: glob.escape(_one_name(value, found)))
        return self._locate(escaped, glob.escape)

    def undated(self, template: str) -> Location:
        """The same on every day."""
        return self.path(
            PLACEHOLDER.sub(lambda found: "DATE" if _DATE.fullmatch(found[1] or "") else found[0], template)
        )

    def query(self, template: str) -> tuple[str, dict[str, str]]:
        """The query with DuckDB's own parameters, and their values."""
        bound: dict[str, str] = {}

        def bind(piece: re.Match[str]) -> str:
            if not (text := piece["value"]) or "${" not in text:
                return piece[0]
            name = f"dqmap_{len(bound)}"
            bound[name] = self.text(text[1:-1].replace("''", "'") if text[0] == "'" else text)
            return f"cast(${name} as {piece['type']})" if piece["type"] else f"${name}"

        return _SQL_PIECE.sub(bind, template), bound

    def _locate(self, address: str, escape: Callable[[str], str]) -> Location:
        if re.match(r"[a-z][a-z0-9+]+://", address):
            return Location.of(address)
        location = Location.of(os.path.normpath(Path(escape(str(self.folder)), Path(address).expanduser())))
        return replace(location, name=location.path.removeprefix(escape(f"{Path.cwd()}/")))


def _one_name(value: str, found: re.Match[str]) -> str:
    """At the start of a path, a value may be a whole path. A date's format is the pipeline's own text."""
    in_uri = "://" in found.string[: found.start()]
    is_login = in_uri and "@" in found.string[found.end() :].partition("/")[0]
    if is_login:
        return quote(value, safe="")
    is_name = value not in (".", "..") and set(value).isdisjoint("/?@" if in_uri else "/")
    if not value or "\0" in value or not (is_name or not found.start() or _DATE.fullmatch(found[1])):
        raise Invalid(f"the value of '{found[1]}' cannot be one name in a path: it is empty, `..`, or holds a /")
    return value
