from typing import Annotated, Any

import typer

import dqmap
from dqmap.cli.flags import RUN_FLAGS, api_options, with_flags
from dqmap.cli.reporting import REPORT_FLAGS, Json, finish


@with_flags(REPORT_FLAGS, {name: flag for name, flag in RUN_FLAGS.items() if name not in ("accept_history", "resume")})
def command(
    run: Annotated[str, typer.Argument(metavar="RUN", help="An id from `dqmap runs`, or `last` with rejects.")],
    rules: Annotated[
        str | None, typer.Option("-r", "--rules", metavar="RULES", help="Default: the run's rules file, as it is now.")
    ] = None,
    output: Annotated[
        str | None,
        typer.Option("-o", "--output", metavar="OUT", help="The run's output, if that is a URI or has moved."),
    ] = None,
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Clean a run's rejects again, and append those that now pass.

    \b
    Example:
      dqmap replay last -r rules/orders.yaml
    """
    with api_options(flags) as options:
        result = dqmap.replay(run, rules, output=output, **options)
    finish(result, as_json)
