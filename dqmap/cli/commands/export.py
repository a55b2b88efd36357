import json
from pathlib import Path
from typing import Annotated

import typer

from dqmap.cli.flags import Params, parse_params
from dqmap.errors import UsageError
from dqmap.reports.text import inert
from dqmap.startup import load_arrow


def command(
    rules: Annotated[str, typer.Argument(metavar="RULES", help="The rules file.")],
    to: Annotated[str, typer.Option(metavar="gx", help="The format: Great Expectations.")],
    result: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Export this run of the rules instead: what --json printed.")
    ] = None,
    project: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Store the result in this Great Expectations project.")
    ] = None,
    params: Params = None,
) -> None:
    """Print rules, or a run of them, for Great Expectations.

    Rules become a suite, and a run becomes a validation result.

    \b
    Examples:
      dqmap export rules/orders.yaml --to gx > orders.json
      dqmap export rules/orders.yaml --to gx --result run.json --project gx
    """
    if to != "gx":
        raise UsageError(f"--to {to}: expected gx")
    if project and not (result and (project / "great_expectations.yml").is_file()):
        raise UsageError("--project goes with --result, and names the folder that holds great_expectations.yml")
    load_arrow()
    from dqmap.interop.gx.export import to_suite
    from dqmap.interop.gx.results import read_summary, store_result, validation_result
    from dqmap.rules.compiled import Rules

    compiled = Rules.load(rules, parse_params(params))
    if result:
        validation = validation_result(read_summary(result, compiled), compiled)
        typer.echo(inert(str(store_result(validation, project))) if project else json.dumps(validation, indent=2))
        return
    suite = to_suite(compiled)
    for omitted in suite.omitted:
        typer.echo(f"dqmap: not exported: {inert(omitted)}", err=True)
    typer.echo(json.dumps(suite.to_dict(), indent=2))
