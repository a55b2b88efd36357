import re
import sys
from typing import Annotated

import typer

from dqmap.cli.flags import Inputs
from dqmap.errors import UnreadableFile
from dqmap.startup import load_arrow


def command(
    inputs: Inputs,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="Of the files. Default: UTF-8.")] = None,
    delimiter: Annotated[str | None, typer.Option(metavar="TEXT", help="Default: , ; tab or |.")] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="Of a workbook.")] = None,
) -> None:
    """Print a rules file drafted from a sample of the data.

    \b
    Example:
      dqmap init export.csv > rules/export.yaml
    """
    load_arrow()
    from dqmap.jobs.draft import draft_rules

    given = {"encoding": encoding, "delimiter": delimiter, "sheet": sheet}
    try:
        rules = draft_rules(inputs, {key: value for key, value in given.items() if value is not None})
    except UnreadableFile as error:  # it names keys of a rules file, and there is none yet
        flags = [f"\nFor init, give it as --{key}." for key in given if re.search(rf"[`{{]{key}\b", str(error))]
        raise UnreadableFile(f"{error}{''.join(flags)}") from None
    sys.stdout.buffer.write(rules.encode())  # a rules file is UTF-8, whatever the terminal's encoding
