"""HTML and SVG, built so that anything which is not markup stays text."""

from collections.abc import Iterable, Sequence
from html import escape


class Markup(str):
    """Text that is already escaped."""


def joined(children: Iterable[object]) -> Markup:
    """The children as one piece of markup. None is left out, and lists are flattened."""
    return Markup("".join(_markup(child) for child in children if child is not None))


def _markup(child: object) -> str:
    if isinstance(child, list):
        return joined(child)
    return child if isinstance(child, Markup) else escape(str(child))


def tag(name: str, /, *children: object, **attributes: object) -> Markup:
    """`class_` gives class, and `aria_label` aria-label."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{name}{written}>" + ("" if name == "meta" else f"{joined(children)}</{name}>"))


def table(head: Sequence[object], rows: Iterable[Sequence[object]], class_: str = "figures") -> Markup:
    """The first cell of each row names it."""
    body = [
        tag("tr", tag("th", name, scope="row"), [tag("td", cell) for cell in cells]) for name, *cells in rows
    ]
    heading = tag("thead", tag("tr", [tag("th", cell, scope="col") for cell in head]))
    return tag("div", tag("table", heading, tag("tbody", body), class_=class_), class_="scrolls")


def section(title: str, explanation: str, *content: object) -> Markup:
    return tag("section", tag("h2", title), tag("p", explanation, class_="note"), *content)


def legend(*entries: tuple[str, str, str | None]) -> Markup:
    """Each is its label, the class of its swatch, and that swatch's colour if the class gives none."""
    items = [
        tag("li", tag("i", class_=shape, style=colour and f"--colour:{colour}"), label)
        for label, shape, colour in entries
    ]
    return tag("ul", items, class_="legend")


def metres(value: float) -> str:
    return f"{value:.2f}\N{NO-BREAK SPACE}m" if value < 10 else f"{value:.1f}\N{NO-BREAK SPACE}m"


def share(value: float) -> str:
    """A percentage that is never rounded to 0% or 100%."""
    return ">99%" if 0.995 <= value < 1 else "<1%" if 0 < value <= 0.005 else f"{value:.0%}"
