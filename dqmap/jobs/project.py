"""`[tool.dqmap.rules]` in pyproject.toml: the rules file for each glob of data files."""

import os
import stat
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path, PurePosixPath

import pyarrow as pa

from dqmap.counters import Tally
from dqmap.errors import UsageError, suggest
from dqmap.formats.files import Address, matching_files
from dqmap.gates import gravest
from dqmap.jobs.result import Result
from dqmap.storage import Location

NO_RULES = "no rules (structure only)"
_EXAMPLE = 'under [tool.dqmap.rules], give lines such as "data/*.csv" = "rules/orders.yaml"'


@dataclass(frozen=True)
class Project:
    folder: Path
    rules: Mapping[str, str]  # by glob; both count from `folder`

    @classmethod
    def find(cls) -> "Project | None":
        """The nearest one. Rules can run code, so the search stops at a repository's top and at shared folders."""
        here = Path.cwd()
        for folder in (here, *here.parents):
            if folder != here and folder.stat().st_mode & stat.S_IWOTH:
                break
            if rules := _read(folder / "pyproject.toml"):
                return cls(folder, rules)
            if (folder / ".git").exists():
                break
        return None

    def files(self) -> list[Address]:
        """All that the globs match."""
        found: list[Address] = []
        for glob in self.rules:
            named = os.path.relpath(self.folder / glob)
            if not (matches := [file.location for file in matching_files(Location.of(named))]):
                raise UsageError(f"{self.folder / 'pyproject.toml'}: no file matches '{glob}'")
            found += matches
        return found

    def grouped(self, inputs: Sequence[Address]) -> dict[str | None, list[Address]]:
        """The files of `inputs` by their rules, or None: the first glob that matches decides."""
        groups: dict[str | None, list[Address]] = {}
        for address in inputs:
            location = Location.of(address)
            for file in [file.location for file in matching_files(location)] or [location]:
                groups.setdefault(self._rules_for(file), []).append(file)
        return groups

    def _rules_for(self, file: Location) -> str | None:
        places = [Path(os.path.relpath(path, self.folder)).parts for path in (file.path, file.identity)]
        for glob, rules in self.rules.items() if file.is_local and file.name != "-" else ():
            pattern = PurePosixPath(os.path.relpath(self.folder / glob, self.folder)).parts
            if any(_matches(place, pattern) for place in places):
                return os.path.relpath(self.folder / rules)
        return None


def summed(by_rules: dict[str, Result]) -> Result:
    """One result for several jobs, each of which was judged on its own."""
    jobs = list(by_rules.values())
    return Result(
        run_id=jobs[0].run_id,
        status=gravest({job.status for job in jobs}),
        tally=Tally.of(job.tally for job in jobs),
        gates=[gate for job in jobs for gate in job.gates],
        errors=[note for job in jobs for note in job.errors],
        warnings=[note for job in jobs for note in job.warnings],
        splits=[split for job in jobs for split in job.splits],
        examples=[example for job in jobs for example in job.examples],
        rules=jobs[0].rules if len(jobs) == 1 else None,
        quarantine=None if jobs[0].quarantine is None else [part for job in jobs for part in job.quarantine or ()],
        runtime={"seconds": round(sum(job.runtime["seconds"] for job in jobs), 3)},
        by_rules=by_rules,
        find_clean=partial(_only_clean, jobs),
    )


def _only_clean(jobs: Sequence[Result]) -> pa.Table:
    if len(jobs) > 1:
        raise UsageError("these files have several sets of rules; take `clean` from each result in `by_rules`")
    return jobs[0].clean


def _matches(path: Sequence[str], pattern: Sequence[str]) -> bool:
    """As for INPUT, `**` is any number of folders, and a folder stands for all that it holds."""
    if not pattern or not path:
        return not pattern
    if path[0] == "..":
        return pattern[0] == ".." and _matches(path[1:], pattern[1:])
    if pattern[0] == "**":
        return _matches(path, pattern[1:]) or _matches(path[1:], pattern)
    return fnmatchcase(path[0], pattern[0]) and _matches(path[1:], pattern[1:])


def _read(path: Path) -> dict[str, str]:
    try:
        text = path.read_text("utf-8-sig") if path.is_file() else ""
        table = tomllib.loads(text).get("tool", {}).get("dqmap") if "dqmap" in text else None
    except (OSError, ValueError) as error:
        raise UsageError(f"{path}: cannot be read: {error}") from None
    if table is None:
        return {}
    for key in table if isinstance(table, dict) else ():
        if key != "rules":
            raise UsageError(f"{path}: tool.dqmap: unknown key '{key}'; {suggest(key, ['rules'])}; {_EXAMPLE}")
    rules = table.get("rules") if isinstance(table, dict) else None
    if not (isinstance(rules, dict) and rules and all(isinstance(name, str) for name in rules.values())):
        raise UsageError(f"{path}: {_EXAMPLE}")
    return rules
