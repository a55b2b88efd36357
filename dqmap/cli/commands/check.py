from typing import Annotated, Any

import typer

import dqmap
from dqmap.cli.flags import RUN_FLAGS, Inputs, api_options, with_flags
from dqmap.cli.reporting import REPORT_FLAGS, Json, finish


@with_flags(REPORT_FLAGS, RUN_FLAGS)
def command(
    inputs: Inputs,
    rules: Annotated[str | None, typer.Option("-r", "--rules", metavar="RULES", help="The rules file.")] = None,
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Judge files, and write only the reports asked for.

    Without rules, this judges structure alone.

    \b
    Example:
      dqmap check export.csv -r rules/orders.yaml --rejects rejects.parquet
    """
    with api_options(flags) as options:
        result = dqmap.check(inputs, rules, keep_rejects=False, **options)
    finish(result, as_json)
