"""Drafts a rules file from a sample of the data."""

import json
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dqmap.config import Document
from dqmap.counters import BAD_ENCODING
from dqmap.formats.files import Address
from dqmap.formats.options import InputOptions
from dqmap.jobs.draft.guesses import Guess, decimal_mark, guess_column, reads_as_data
from dqmap.jobs.draft.sample import Sample, take_sample
from dqmap.rules.kinds import Notation


def draft_rules(inputs: Sequence[Address], given: dict[str, str]) -> str:
    """`given` holds keys of the `input` section."""
    options = Document("options", Path.cwd(), given).parse(InputOptions)
    sample = take_sample(inputs, options)
    notation = Notation.of(options, sample.spelling)
    mark = None if notation.decimal_mark else decimal_mark(sample.columns.values(), notation)
    notation = Notation(notation.decimal_mark or mark, notation.delimiter)
    guesses = {
        name: guess_column(name, values, notation, sample.types.get(name)) for name, values in sample.columns.items()
    }
    settings = options.model_dump(exclude_defaults=True)
    settings |= {key: value for key, value in (("decimal_mark", mark), ("footer", sample.footer)) if value}
    if sample.has_header and reads_as_data(guesses, notation):
        settings["header"] = False
        guesses = {
            f"column_{place}": guess_column("", values, notation)
            for place, values in enumerate(sample.columns.values(), 1)
        }
    elif sample.has_header:
        for name in guesses:
            if re.fullmatch(r"column_\d+", name):  # the header leaves it unnamed, so it cannot be asked for
                guesses[name].keys["optional"] = True
    for name in sample.sometimes & guesses.keys():
        guesses[name].keys["optional"] = True
    # Other titles are told from rows by failing these rules.
    if sample.titles and ("header" in settings or not any({"type", "required"} <= {*g.keys} for g in guesses.values())):
        settings["skip_lines"] = sample.titles
    return "".join(f"{line}\n" for line in _lines(sample, settings, guesses))


def _lines(sample: Sample, settings: dict[str, Any], guesses: dict[str, Guess]) -> list[str]:
    broken = sample.broken.total()
    lines = [f"# Drafted from {sample.rows + broken:,} rows. Look it over: a sample cannot show every valid value."]
    if sample.broken[BAD_ENCODING]:
        lines.append("# Some rows are in another encoding. Name it, as in `dqmap init --encoding cp1252`.")
    if "header" in settings:
        lines.append("# The first line looks like data, not a header. Give the columns their names.")
    if sample.footer:
        lines.append("# The last line looks like totals, so `footer` skips it. Remove that key if it is a row.")
    if sample.some_totals:
        lines.append("# Some files end in a line of totals, which may pass as a row. Give those rules with a `footer`.")
    if settings:
        lines.append(f"input: {_yaml(settings)}")
    lines.append("columns:")
    width = min(max(len(_yaml(name)) for name in guesses), 24) + 1
    for name, guess in guesses.items():
        lines += [f"  # {question}" for question in guess.questions]
        line = f"  {_yaml(name) + ':':<{width}} {_yaml(guess.keys or {'type': 'string'})}"
        lines.append(f"{line}  # {'; '.join(guess.notes)}" if guess.notes else line)
    rejected = broken + int(np.logical_or.reduce([guess.failing for guess in guesses.values()]).sum())
    share = 100 * rejected / max(sample.rows + broken, 1)
    gate = f"  - {{metric: rejected, max: {min(max(math.ceil(1.5 * share), 1), 50)}%}}"
    return [*lines, "gates:", f"{gate}  # these rules reject {share:.2g}% of the sample" if rejected else gate]


def _yaml(value: Any) -> str:
    """In flow style. Text that a terminal could act on is escaped."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_yaml(key)}: {_yaml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_yaml, value)) + "]"
    if not isinstance(value, str):
        return json.dumps(value)
    if re.fullmatch(r"\w(?:[\w ./-]*\w)?", value):
        return value
    if "\\" in value and value.isprintable() and "'" not in value:
        return f"'{value}'"
    return '"' + "".join(c if c.isprintable() and c not in '"\\' else _escaped(c) for c in value) + '"'


def _escaped(character: str) -> str:
    return f"\\{character}" if character in '"\\' else f"\\U{ord(character):08x}"
