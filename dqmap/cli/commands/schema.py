import json

import typer


def command() -> None:
    """Print a JSON Schema of rules files, for editors.

    \b
    Example:
      dqmap schema > dqmap.schema.json
    """
    from dqmap.rules.json_schema import json_schema

    typer.echo(json.dumps(json_schema(), indent=2))
