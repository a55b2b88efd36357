"""Users' text made safe to show, and the wording that several views share."""

import json
import re

# Control characters, line and direction overrides, and what UTF-8 or XML cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# CI runners obey `::name::` at the start of a line of their log, and `##[name]` anywhere in one.
_LOG_COMMAND = re.compile(r"^\s*::|##(?=\w*\[)")


def visible(text: str) -> str:
    """`text` on one line, with its control characters spelled out."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def inert(text: str) -> str:
    """`text` such that it can steer neither a terminal nor a CI runner that reads the log."""
    return _LOG_COMMAND.sub(lambda found: f"{found[0][:-1]}\\x{ord(found[0][-1]):x}", visible(text))


def inert_json(value: object) -> str:
    """One line of ASCII in which no CI runner finds a command."""
    return _LOG_COMMAND.sub(r"#\\u0023", json.dumps(value))


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def percent(part: float, whole: float) -> str:
    """Never rounded to 0% or 100%."""
    share = 100 * part / whole if whole else 0
    if 0 < share < 0.001:
        return "<0.001%"
    return ">99.9%" if 99.9 < share < 100 else f"{share:.{2 if share < 1 else 3}g}%"
