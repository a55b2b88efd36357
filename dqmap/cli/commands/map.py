from typing import Annotated, Any

import typer

import dqmap
from dqmap.cli.flags import RUN_FLAGS, Format, Mode, Output, api_options, with_flags
from dqmap.cli.reporting import REPORT_FLAGS, Json, finish

MAP_FLAGS = {
    "command": Annotated[str | None, typer.Option(metavar="PROGRAM", help="Run this as a line mapper, not a class.")],
    "reducer": Annotated[str | None, typer.Option(metavar="FILE.py:Class", help="Reduce what is written by key.")],
    "reducers": Annotated[int | None, typer.Option(metavar="N", help="Reduce tasks. Default: 1.")],
    "rules": Annotated[
        str | None, typer.Option("-r", "--rules", metavar="FILE", help="Its `input`, `gates` and `output` sections.")
    ],
    "input_format": Annotated[
        str | None, typer.Option(metavar="text|kv|nline|csv|...", help="Default: by each file's name.")
    ],
    "lines_per_split": Annotated[int | None, typer.Option(metavar="N", help="For nline input. Default: 1.")],
    "cache": Annotated[
        list[str] | None,
        typer.Option(metavar="FILE[#NAME]", help="A file or archive for `ctx.cache`. Can be repeated."),
    ],
    "mode": Mode,
    "format": Format,
    "header": Annotated[
        bool | None, typer.Option("--header/--no-header", help="Whether CSV parts name their columns.")
    ],
}


@with_flags(MAP_FLAGS, REPORT_FLAGS, RUN_FLAGS)
def command(
    arguments: Annotated[
        list[str], typer.Argument(metavar="FILE.py:Class INPUT...", help="The Mapper, then its input.")
    ],
    output: Output,
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Run a Mapper written in Python, or any program.

    \b
    Examples:
      dqmap map examples/canteen.py:Cleaner orders.csv --input-format text -o clean
      dqmap map --command 'grep -v ^#' logs/ -o lines
    """
    mapper, *inputs = [None, *arguments] if flags["command"] else arguments
    with api_options(flags) as options:
        result = dqmap.map(mapper, [name for name in inputs if name is not None], output, **options)
    finish(result, as_json)
