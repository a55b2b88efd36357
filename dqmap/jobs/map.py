"""The plan for `map`."""

import inspect
import re
import shlex
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from pydantic import Field

from dqmap.config import Document, Invalid, Model, within
from dqmap.errors import UsageError
from dqmap.formats.columns import Request
from dqmap.formats.files import Address, InputFile
from dqmap.formats.options import InputOptions, OutputOptions
from dqmap.formats.plain import KeyValueSource, NLineSource, PlainSource
from dqmap.formats.readers import open_source
from dqmap.formats.source import Source
from dqmap.gates import Gate, check_gates, statistics_of
from dqmap.jobs.plan import Plan, with_format
from dqmap.mapper import BatchMapper, Mapper, Reducer
from dqmap.runtime.cache import named_files
from dqmap.runtime.commit import Mode
from dqmap.runtime.job import Job
from dqmap.runtime.streaming import CommandMapper
from dqmap.storage import Location
from dqmap.usercode import UserClass

_FORMATS = ("text", "kv", "nline", "csv", "jsonl", "json", "parquet", "xlsx")


class MapSpec(Model):
    """The sections of a rules file that apply to a Mapper written in Python."""

    input: InputOptions = Field(default_factory=InputOptions)
    gates: tuple[Gate, ...] = ()
    allow_empty: bool = False
    output: OutputOptions = Field(default_factory=OutputOptions)


def plan_map(
    inputs: Sequence[Address],
    output: Address,
    *,
    mapper: str | type | None = None,
    command: str | Sequence[str] | None = None,
    reducer: str | type | None = None,
    reducers: int | None = None,
    rules: str | Path | None = None,
    input_format: str | None = None,
    lines_per_split: int | None = None,
    cache: Sequence[Address] | None = None,
    mode: Mode | None = None,
    format: str | None = None,
    header: bool | None = None,
    reports: Sequence[Location] = (),
    folder: Path | None = None,  # where `command` starts
) -> Plan:
    if (mapper is None) == (command is None):
        raise UsageError("name one Mapper as FILE.py:Class, or give --command")
    if reducers is not None and (reducers < 1 or not reducer):
        raise UsageError("--reducers is at least 1, and goes with --reducer")
    make_mapper: Any = (
        _loaded(mapper, (Mapper, BatchMapper))
        if mapper
        else _command(command or "", folder or Path.cwd(), bool(reducer))
    )
    make_reducer = _loaded(reducer, (Reducer,)) if reducer else None
    code = [part for part in (make_mapper, make_reducer) if isinstance(part, UserClass | type)]
    schemas = {name: schema for part in code for name, schema in _class_of(part).schemas.items()}

    document = Document.load(Path(rules)) if rules else Document("rules", Path.cwd())
    spec, sources = document.parse(MapSpec), [_source(part) for part in code]
    out_schema = schemas.get(None, pa.schema([]))
    with document.locating(), within("gates"):
        check_gates(spec.gates, _counters(spec.gates, [] if command else sources), out_schema, ())
        if reducer and any(gate.per == "file" and statistics_of([gate], out_schema) for gate in spec.gates):
            raise Invalid("a Reducer's rows come from no one file, so their statistics cannot be `per: file`")

    input_format = input_format or ("nline" if lines_per_split else "text" if command else None)
    if input_format not in (None, *_FORMATS) or (command and input_format not in ("text", "nline")):
        raise UsageError(
            f"--input-format {input_format}: expected one of {', '.join(_FORMATS[:3:2] if command else _FORMATS)}"
        )
    given = (
        spec.input if input_format in (None, *_FORMATS[:3]) else spec.input.model_copy(update={"format": input_format})
    )
    options = with_format(spec.output if header is None else spec.output.model_copy(update={"header": header}), format)
    cached = named_files(cache or ())
    files = [part.path for part in code if isinstance(part, UserClass)]
    return Plan(
        inputs=inputs,
        request=Request(given),
        open=_opener(input_format, lines_per_split),
        job=Job(
            mapper=make_mapper,
            reducer=make_reducer,
            reducers=reducers or 1,
            runs_user_code=True,
            statistics=statistics_of(spec.gates, out_schema),
            cache=cached,
            schemas=schemas,
        ),
        gates=spec.gates,
        allow_empty=spec.allow_empty,
        output=Location.of(output),
        mode=mode,
        options=options,
        rules=document.name if rules else None,
        definition=repr((mapper, command, reducer, reducers, sources, spec, input_format, lines_per_split)).encode(),
        reads=[*map(Location.of, files), *cached.values()],
        reports=reports,
        metrics=lambda gates: _counters(gates, [] if command else sources),
        kind="map",
        identity=(*map(Location.of, files), Location.of(rules) if rules else "", Location.of(output)),
        name=f"{getattr(mapper, '__name__', mapper) or 'command'} -> {Location.of(output)}",
    )


def _loaded(given: str | type, bases: tuple[type, ...]) -> UserClass | type:
    if isinstance(given, str):
        return UserClass.load(given, bases)
    if not (isinstance(given, type) and issubclass(given, bases)):
        raise UsageError(f"{given!r} is not a subclass of dqmap.{bases[0].__name__}; pass the class, not an instance")
    return given


def _class_of(code: UserClass | type) -> Any:
    return code.type if isinstance(code, UserClass) else code


def _source(code: UserClass | type) -> str:
    """Empty for a class that was typed at a prompt."""
    if isinstance(code, UserClass):
        return code.source.decode(errors="replace")
    with suppress(OSError, TypeError):
        return Path(inspect.getfile(code)).read_text(errors="replace")
    return ""


def _counters(gates: Sequence[Gate], sources: Sequence[str]) -> list[str]:
    """A gate on a misspelt counter would see 0 and pass, so it may name only what the code spells out."""
    gated = [name for gate in gates for name in (*gate.metric, *gate.of)]
    if not sources or not all(sources):
        return gated
    code = "\n".join(sources)
    spelled = [name for name in gated if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", code)]
    return [*spelled, *re.findall(r"\b[A-Z][A-Z_0-9]+\b", code)]


def _command(command: str | Sequence[str], folder: Path, is_keyed: bool) -> Callable[[], BatchMapper]:
    try:
        arguments = shlex.split(command) if isinstance(command, str) else list(command)
    except ValueError as error:
        raise UsageError(f"--command: {error}") from None
    if not arguments or not shutil.which(folder / arguments[0] if "/" in arguments[0] else arguments[0]):
        raise UsageError(f"--command: no program named '{''.join(arguments[:1])}'; for a pipe, use sh -c '...'")
    return partial(CommandMapper, arguments, folder, is_keyed)


def _opener(input_format: str | None, lines: int | None) -> Callable[[InputFile, Request], Source]:
    if lines is not None and (lines < 1 or input_format != "nline"):
        raise UsageError("--lines-per-split is at least 1, and goes with --input-format nline")
    if input_format == "nline":
        return partial(NLineSource, lines=lines or 1)
    return PlainSource if input_format == "text" else KeyValueSource if input_format == "kv" else open_source
