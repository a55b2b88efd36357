"""HTML and XML in which every plain string is text, so that no view can forget to escape one."""

from collections.abc import Iterable
from html import escape
from typing import TypeAlias

from dqmap.reports.text import visible


class Markup(str):
    """Ours, or escaped already."""


Content: TypeAlias = "str | Iterable[Content] | None"


def tag(element: str, /, *content: Content, **attributes: str | float | None) -> Markup:
    """In an attribute's name `_` stands for `-`, and a last one is dropped: `class_`, `aria_label`."""
    spelled = "".join(
        f' {name.rstrip("_").replace("_", "-")}="{escape(visible(str(value)))}"'
        for name, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{element}{spelled}>{joined(content)}</{element}>")


def joined(content: Content) -> Markup:
    if isinstance(content, Markup):
        return content
    if isinstance(content, str):
        return Markup(escape(visible(content), quote=False))
    return Markup("".join(map(joined, content or ())))
