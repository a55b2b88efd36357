from typing import Annotated, Any

import typer

import dqmap
from dqmap.cli.flags import RUN_FLAGS, api_options, with_flags
from dqmap.cli.reporting import REPORT_FLAGS, Json, finish
from dqmap.reports.runs import print_plan


@with_flags(REPORT_FLAGS, RUN_FLAGS)
def command(
    pipeline: Annotated[str, typer.Argument(metavar="PIPELINE", help="The pipeline file.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check the file and show the plan; run nothing.")] = False,
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Run the steps of a pipeline file.

    Each runs behind the gates of those it needs. The work folder is .dqmap beside the file, unless --work-dir names
    another.

    \b
    Example:
      dqmap run pipelines/nightly.yaml -D date=2026-03-04
    """
    with api_options(flags) as options:
        result = dqmap.run(pipeline, dry_run=dry_run, **options)
    if dry_run and not as_json:
        print_plan(result)
        return
    try:
        finish(result, as_json)
    except typer.Exit:
        raise typer.Exit(result.exit_status) from None
