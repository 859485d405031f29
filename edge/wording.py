"""Lists, counts and faults, as messages put them."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


def some(names: Iterable[str], most: int = 8) -> str:
    listed = list(names)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most} more" if len(listed) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """Text from a file, a device or a broker, with anything that a terminal would obey spelled out."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def first_fault(error: "ValidationError") -> str:
    """Where in some JSON it is, and what."""
    fault = error.errors()[0]
    place = ".".join(map(str, fault["loc"])) or "as a whole"
    return f"{place}: {fault['msg'].removeprefix('Value error, ')}"
