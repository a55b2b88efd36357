from typing import Annotated, Any

import typer

import dqmap
from dqmap.cli.flags import RUN_FLAGS, Format, Inputs, Mode, Output, api_options, with_flags
from dqmap.cli.reporting import REPORT_FLAGS, Json, finish


@with_flags({"mode": Mode, "format": Format}, REPORT_FLAGS, RUN_FLAGS)
def command(
    inputs: Inputs,
    rules: Annotated[str, typer.Option("-r", "--rules", metavar="RULES", help="The rules file.")],
    output: Output,
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Clean files, and publish them if the gates hold.

    \b
    Example:
      dqmap clean 'landing/*.csv' -r rules/orders.yaml -o clean/orders --mode append
    """
    with api_options(flags) as options:
        result = dqmap.clean(inputs, rules, output, **options)
    finish(result, as_json)
