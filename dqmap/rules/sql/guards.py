"""Rewrites an expression so that its common errors become a second column.

DuckDB's own TRY goes row by row once a vector holds an error, which is some fifty times slower. It also fails
`qty <> 0 and total // qty > 1` on a zero, or not, depending on the order in which it takes the two sides.
"""

import re
from dataclasses import dataclass

from dqmap.config import Invalid
from dqmap.rules.sql.syntax import Node, Syntax, descendants, function_name, operands, with_operands

MAX_LEVELS = 6  # each level of AND, OR or TRY around a possible error repeats what is inside it
_DIVISIONS = ("/", "//", "%", "divide", "mod")
_EXACT_TYPES = re.compile(r"u?(tiny|small|big|huge)?int(eger)?\d*|long|short|signed|dec(imal)?|numeric", re.IGNORECASE)
_JSON_READERS = ("->>", "json_extract", "json_extract_string", "json_type", "json_keys", "json_array_length")
# The first arguments that each function fails on.
_OUTSIDE = {
    "sqrt": "$1 < 0",
    **dict.fromkeys(("ln", "log", "log2", "log10"), "$1 <= 0"),
    **dict.fromkeys(_JSON_READERS, "not json_valid($1::varchar)"),
}


@dataclass(frozen=True)
class Guarded:
    value: Node  # means nothing where there is an error
    error: Node | None = None  # true where there is one, else false or null
    levels: int = 0


class Guards:
    def __init__(self, syntax: Syntax) -> None:
        self.fill = syntax.fill

    def guard(self, node: Node) -> Guarded:
        # An error that no column causes is a mistake in the rules, and must surface when they are loaded.
        if node["class"] == "LAMBDA" or _is_constant(node):
            return Guarded(node)
        if function_name(node) == "if" and len(operands(node)) == 3:
            node = self.fill("case when $1 then $2 else $3 end", *operands(node))
        parts = [self.guard(operand) for operand in operands(node)]
        levels = max((part.levels for part in parts), default=0)
        inner = self._any([part.error for part in parts])
        if inner and (node["class"] == "CONJUNCTION" or node["type"] == "OPERATOR_TRY"):
            if levels == MAX_LEVELS:
                raise Invalid(f"casts or divisions lie under more than {MAX_LEVELS} levels of AND and OR; split it up")
            value = with_operands(node, [self._or_null(part) for part in parts])
            undecided = self.fill("$1 and $2 is null", inner, value) if node["class"] == "CONJUNCTION" else None
            return Guarded(value, undecided, levels + 1)
        values = [part.value for part in parts]
        if inner and node["class"] == "CASE":
            return Guarded(with_operands(node, values), self._on_path(parts[:-1:2], parts[1::2], parts[-1]), levels)
        if inner and node["type"] == "OPERATOR_COALESCE":
            tests = [Guarded(self.fill("$1 is not null", part.value), part.error) for part in parts[:-1]]
            return Guarded(
                with_operands(node, values), self._on_path(tests, [Guarded(v) for v in values], parts[-1]), levels
            )
        value, own = self._harmless(with_operands(node, values), values)
        return Guarded(value, self._any([inner, own]), levels)

    def _harmless(self, node: Node, given: list[Node]) -> tuple[Node, Node | None]:
        """One operation in a form that gives null instead of an error, and the test for that error."""
        name = function_name(node)
        if node["class"] == "CAST" and not node["try_cast"] and not _is_nested(node["type_expr"]):
            value = {**node, "try_cast": True}
            failed = "$2 is null and $1 is not null and (typeof($1) <> 'JSON' or $1::varchar <> 'null')"
            if _EXACT_TYPES.fullmatch(node["type_expr"]["type_name"]):  # DuckDB reads '2.6' as 3, and '0x10' as 16
                differs = (
                    "not coalesce(abs(try_cast($1::varchar as double) - $2) <= abs($2::double) / 1e15, $1 is null)"
                )
                failed = f"({failed}) or (typeof($1) = 'VARCHAR' and {differs})"
            return value, self.fill(failed, given[0], value)
        if name == "strptime" and len(given) == 2:
            value = self.fill("try_strptime($1, $2)", *given)
            return value, self.fill("$2 is null and $1 is not null", given[0], value)
        if name in _DIVISIONS and len(given) == 2 and not _is_constant(given[1]):
            value = with_operands(node, [given[0], self.fill("case when $1 <> 0 then $1 end", given[1])])
            return value, self.fill("$2 = 0 and $1 is not null", *given)
        if name in _OUTSIDE:
            outside = self.fill(_OUTSIDE[name], given[0])
            return with_operands(
                node, [self.fill("case when not $2 then $1 end", given[0], outside), *given[1:]]
            ), outside
        return node, None

    def _on_path(self, tests: list[Guarded], results: list[Guarded], otherwise: Guarded) -> Node:
        """Whether there is an error in the parts of a CASE that a row gets to."""
        never = self.fill("false")
        error = otherwise.error or never
        for test, result in reversed(list(zip(tests, results, strict=False))):
            branches = test.error or never, test.value, result.error or never, error
            error = self.fill("case when $1 then true when $2 then $3 else $4 end", *branches)
        return error

    def _or_null(self, part: Guarded) -> Node:
        return self.fill("case when $1 then null else $2 end", part.error, part.value) if part.error else part.value

    def _any(self, errors: list[Node | None]) -> Node | None:
        found = None
        for error in filter(None, errors):
            found = self.fill("$1 or $2", found, error) if found else error
        return found


def _is_constant(node: Node) -> bool:
    return not any(part["class"] == "COLUMN_REF" for part in descendants(node))


def _is_nested(type: Node) -> bool:
    """TRY_CAST to such a type nulls the elements that fail, not the whole."""
    return any(part["class"] == "TYPE" for part in operands(type))
