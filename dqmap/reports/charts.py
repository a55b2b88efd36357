"""The report's pictures, as SVG that stretches to any width and takes its colours from the page."""

from collections.abc import Mapping, Sequence

from dqmap.gates import Verdict
from dqmap.reports.markup import Content, Markup, tag

_THINNEST = 0.6  # per cent of the width: one reject in a million must still show


def shares(counts: Mapping[str, int], whole: int) -> Markup:
    """One bar, with a part for each count. The keys are classes."""
    widths = {kind: max(100 * count / whole, _THINNEST) for kind, count in counts.items() if count}
    scale, left, parts = 100 / max(sum(widths.values()), 100), 0.0, []
    for kind, width in widths.items():
        parts.append(_box(kind, left, width * scale))
        left += width * scale
    return _picture("bar", ", ".join(f"{count:,} {kind}" for kind, count in counts.items()), parts)


def gauge(verdict: Verdict) -> Markup | None:
    """A gate's value, with a tick at each limit."""
    limits = [limit for limit in (verdict.min, verdict.max) if limit is not None]
    if verdict.value is None or not limits:
        return None
    low, high = min(0, verdict.value, *limits), max(0, verdict.value, *limits)
    unit = 92 / (high - low or 1)
    ticks = [_box("limit", (limit - low) * unit, _THINNEST) for limit in limits]
    bar = _box(verdict.status, 0, (verdict.value - low) * unit, 50, bottom=25)
    return _picture("gauge", verdict.message, [_box("track", 0, 100, 50, bottom=25), bar, *ticks])


def columns(label: str, bars: Sequence[tuple[str, float, str]], top: float) -> Markup:
    """Each bar is a class, a value and what it says under the pointer. A value of `top` is full height."""
    step = 100 / len(bars)
    boxes = [
        _box(kind, (place + 0.08) * step, 0.84 * step, max(100 * value / top, 5), hint=hint)
        for place, (kind, value, hint) in enumerate(bars)
        if value
    ]
    return _picture("columns", label, boxes)


def _box(kind: str, left: float, width: float, height: float = 100, *, bottom: float = 0, hint: str = "") -> Markup:
    sizes = {"x": left, "y": 100 - bottom - height, "width": width, "height": height}
    return tag("rect", hint and tag("title", hint), class_=kind, **{name: round(n, 2) for name, n in sizes.items()})


def _picture(kind: str, label: str, boxes: Content) -> Markup:
    return tag(
        "svg", boxes, class_=kind, viewBox="0 0 100 100", preserveAspectRatio="none", role="img", aria_label=label
    )
