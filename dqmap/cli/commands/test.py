from dataclasses import asdict
from typing import Annotated

import typer

from dqmap.cli.flags import Params, parse_params
from dqmap.cli.reporting import Json
from dqmap.errors import UsageError
from dqmap.reports.text import inert, inert_json
from dqmap.startup import load_arrow


def command(
    rules: Annotated[list[str], typer.Argument(metavar="RULES...", help="Rules files.")],
    params: Params = None,
    as_json: Json = False,
) -> None:
    """Run the examples under `tests` in rules files.

    \b
    Example:
      dqmap test rules/*.yaml
    """
    load_arrow()
    from dqmap.rules.examples import run_tests

    outcomes = [outcome for file in rules for outcome in run_tests(file, parse_params(params))]
    if not outcomes:
        raise UsageError(
            "the rules are valid, but hold no tests; add some, as in `tests: [{row: {qty: x}, reason: BAD_QTY}]`"
        )
    failed = [outcome for outcome in outcomes if outcome.problems]
    if as_json:
        typer.echo(inert_json({"status": "failed" if failed else "passed", "tests": list(map(asdict, outcomes))}))
    else:
        for outcome in failed:
            for problem in outcome.problems:
                lines = f"{outcome.file}:{outcome.line}: {outcome.name}: {problem}".split("\n")
                typer.echo("\n  ".join(map(inert, lines)))
        typer.echo(f"{len(outcomes) - len(failed)} passed, {len(failed)} failed")
    raise typer.Exit(1 if failed else 0)
