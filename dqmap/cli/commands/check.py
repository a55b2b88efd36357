from typing import Annotated, Any

import typer

import dqmap
from dqmap.cli.flags import RUN_FLAGS, api_options, with_flags
from dqmap.cli.reporting import REPORT_FLAGS, Json, finish


@with_flags(REPORT_FLAGS, RUN_FLAGS)
def command(
    inputs: Annotated[
        list[str] | None, typer.Argument(metavar="[INPUT...]", help="Files, folders, globs or URIs; - for a pipe.")
    ] = None,
    rules: Annotated[str | None, typer.Option("-r", "--rules", metavar="RULES", help="The rules file.")] = None,
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Judge files, and write only the reports asked for.

    Without -r, each file takes its rules from [tool.dqmap.rules] in pyproject.toml, whose globs are also the default
    INPUT. A file that has no rules is judged on its structure alone.

    \b
    Example:
      dqmap check export.csv -r rules/orders.yaml --report report.html --rejects rejects.xlsx
    """
    with api_options(flags) as options:
        result = dqmap.check(inputs or None, rules, keep_rejects=False, **options)
    finish(result, as_json)
