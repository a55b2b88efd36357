from typing import Annotated

import typer

from dqmap.cli.flags import Params, parse_params
from dqmap.reports.text import inert
from dqmap.startup import load_arrow


def command(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A suite, a Table Schema or a contract.")],
    table: Annotated[str | None, typer.Option(metavar="NAME", help="Which one, if the file holds several.")] = None,
    skip_unsupported: Annotated[
        bool, typer.Option("--skip-unsupported", help="Leave out, and list, what has no equivalent.")
    ] = False,
    params: Params = None,
) -> None:
    """Print rules made from another tool's suite or contract.

    FILE is a Great Expectations suite, a Frictionless Table Schema or an ODCS v3 contract.

    \b
    Example:
      dqmap import gx/expectations/orders.json > rules/orders.yaml
    """
    load_arrow()
    from dqmap.interop.imports import import_rules

    imported = import_rules(file, table=table, params=parse_params(params), skip_unsupported=skip_unsupported)
    for skipped in imported.skipped:
        typer.echo(f"dqmap: not imported: {inert(skipped)}", err=True)
    typer.echo(imported.text.encode(), nl=False)
