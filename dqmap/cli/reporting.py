"""The flags that ask for reports, and how a command ends."""

import json
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from dqmap.reports.terminal import print_result

if TYPE_CHECKING:
    from dqmap.jobs.result import Result
    from dqmap.pipeline.result import PipelineResult

Json = Annotated[bool, typer.Option("--json", help="Print the result as one line of JSON.")]

REPORT_FLAGS = {
    "rejects": Annotated[str | None, typer.Option(metavar="FILE", help="Write every rejected record to this file.")],
}


def finish(result: "Result | PipelineResult", as_json: bool) -> NoReturn:
    if as_json:
        typer.echo(json.dumps(result.to_dict()))
    else:
        print_result(result)
    raise typer.Exit(0 if result.passed else 1)
