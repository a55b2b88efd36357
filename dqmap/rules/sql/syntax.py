"""Expressions as DuckDB's parser gives them: trees of plain dicts."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from dqmap.config import Invalid
from dqmap.rules.sql.engine import Engine

Node = dict[str, Any]


def rebuilt(node: Node, change: Callable[[Node], Node]) -> Node:
    """A copy of `node` with `change` applied to each expression directly inside it."""

    def visit(part: Any) -> Any:
        if isinstance(part, dict):
            return change(part) if "class" in part else rebuilt(part, change)
        return [visit(item) for item in part] if isinstance(part, list) else part

    return {key: part if key == "type_expr" else visit(part) for key, part in node.items()}


def operands(node: Node) -> list[Node]:
    found: list[Node] = []

    def note(operand: Node) -> Node:
        found.append(operand)
        return operand

    rebuilt(node, note)
    return found


def with_operands(node: Node, values: list[Node]) -> Node:
    remaining = iter(values)
    return rebuilt(node, lambda _: next(remaining))


def descendants(node: Node) -> Iterator[Node]:
    yield node
    for operand in operands(node):
        yield from descendants(operand)


def function_name(node: Node) -> str:
    return str(node.get("function_name", "")).lower()


class Syntax:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.templates: dict[str, Node] = {}
        [self.bare] = self._statements("select 1")

    def parse(self, text: str) -> Node:
        statements = self._statements(f"select {text}")
        select = statements[0]["node"]
        items = select.get("select_list", [])
        if len(statements) > 1 or len(items) != 1 or items[0]["alias"] or select != self._select(items)["node"]:
            raise Invalid("expected one SQL expression, as in `price * qty`; in {braces}, quote SQL that holds a comma")
        return dict(items[0])

    def fill(self, template: str, *parts: Node) -> Node:
        """`template` with `parts` in place of $1, $2 and so on."""
        if template not in self.templates:
            self.templates[template] = self.parse(template)

        def filled(node: Node) -> Node:
            return parts[int(node["identifier"]) - 1] if node["class"] == "PARAMETER" else rebuilt(node, filled)

        return filled(self.templates[template])

    def query(self, *items: Node) -> str:
        tree = json.dumps({"error": False, "statements": [self._select(list(items))]})
        return f"{self.engine.call('json_deserialize_sql', tree)} from input"

    def _select(self, items: list[Node]) -> Node:
        return {**self.bare, "node": {**self.bare["node"], "select_list": items}}

    def _statements(self, text: str) -> list[Node]:
        tree = json.loads(self.engine.call("json_serialize_sql", text))
        if tree["error"]:
            raise Invalid(
                f"not a SQL expression: {tree['error_message'].splitlines()[0]}. "
                "Put 'text' in single quotes, and a column with a space or a keyword for a name in \"double\" ones"
            )
        return list(tree["statements"])
