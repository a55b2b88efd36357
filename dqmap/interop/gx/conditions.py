"""Row conditions that are written as text."""

import ast
import re
from typing import Any

from dqmap.config import Invalid

Condition = dict[str, Any]

_OPERATORS = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.In: "IN",
    ast.NotIn: "NOT_IN",
}
_MIRRORED = {"==": "==", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_NULL_TESTS = {"isnull": True, "isna": True, "notnull": False, "notna": False}
_TOKENS = re.compile(r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')|`([^`]*)`|([&|])""")


def parse_condition(text: str) -> Condition:
    """A pandas query, or the older `col("a") > 1`, in the form that suites now store."""

    def as_python(token: re.Match[str]) -> str:
        # In a query, & and | bind as loosely as `and` and `or`.
        return token[1] or (f"col({token[2]!r})" if token[2] is not None else " and " if token[3] == "&" else " or ")

    try:
        return _condition(ast.parse(_TOKENS.sub(as_python, text).strip(), mode="eval").body)
    except (SyntaxError, ValueError, KeyError):
        raise Invalid(f"its row condition is more than comparisons of columns with values: {text}") from None


def _condition(node: ast.expr) -> Condition:
    match node:
        case ast.BoolOp(op=op, values=parts):
            return {"type": "and" if isinstance(op, ast.And) else "or", "conditions": list(map(_condition, parts))}
        case ast.UnaryOp(op=ast.Not() | ast.Invert(), operand=operand):
            return {"type": "not", "condition": _condition(operand)}
        case ast.Call(func=ast.Attribute(value=owner, attr="isin"), args=[values]) if column := _column(owner):
            return {"type": "comparison", "column": column, "operator": "IN", "parameter": _value(values)}
        case ast.Call(func=ast.Attribute(value=owner, attr=test), args=[]) if column := _column(owner):
            return {"type": "nullity", "column": column, "is_null": _NULL_TESTS[test.lower()]}
        case ast.Compare(left=first, ops=ops, comparators=rest):
            links = map(_comparison, [first, *rest], (_OPERATORS[type(op)] for op in ops), rest)
            return {"type": "and", "conditions": list(links)}
    raise ValueError


def _comparison(left: ast.expr, operator: str, right: ast.expr) -> Condition:
    column, other = _column(left), _column(right)
    if column and other:
        comparison = {"type": "column_comparison", "column": column, "operator": "==", "other_column": other}
        return {"type": "not", "condition": comparison} if operator == "!=" else comparison | {"operator": operator}
    if other:
        return _comparison(right, _MIRRORED[operator], left)
    if not column:
        raise ValueError
    if isinstance(value := _value(right), list):
        operator = {"==": "IN", "!=": "NOT_IN"}.get(operator, operator)
    return {"type": "comparison", "column": column, "operator": operator, "parameter": value}


def _column(node: ast.expr) -> dict[str, str] | None:
    match node:
        case ast.Name(id=name) | ast.Call(func=ast.Name(id="col"), args=[ast.Constant(value=str(name))]):
            return {"name": name}
    return None


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Call(func=ast.Name(id="date"), args=[ast.Constant(value=str(text))]):
            return text
    value = ast.literal_eval(node)
    return list(value) if isinstance(value, tuple | set) else value
