"""The parts of a source's URL. A faulty part raises ValueError, which `parsed_url` explains to the user."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from firmware_bridge.errors import SettingsError

WHOLE_NUMBER = (r"[1-9][0-9]{0,7}", "a positive whole number")


@contextmanager
def parsed_url(source: str, examples: Mapping[str, str]) -> Iterator[SplitResult]:
    """A ValueError in the block becomes a message with an example. examples: a URL for each known scheme."""
    scheme = source.partition("://")[0].lower()
    if scheme not in examples:
        known = ", ".join(examples.values())
        raise SettingsError(f"{source}: unknown kind of source. Give a capture's path, or one of {known}.")
    try:
        yield urlsplit(source, allow_fragments=False)
    except ValueError as error:
        raise SettingsError(f"{source}: {error}. For example: {examples[scheme]}") from error


def url_options(url: SplitResult, allowed: dict[str, tuple[str, str]]) -> dict[str, str]:
    """allowed: for each option, the pattern that its value must match, and the same in words."""
    options = dict(parse_qsl(url.query, keep_blank_values=True))
    for name, value in options.items():
        if name not in allowed:
            raise ValueError(f"unknown option {name!r}; this source takes {', '.join(allowed) or 'none'}")
        pattern, in_words = allowed[name]
        if not re.fullmatch(pattern, value):
            raise ValueError(f"{name} must be {in_words}")
    return options


def url_address(url: SplitResult, default_host: str, default_port: int) -> tuple[str, int]:
    host = url.hostname or default_host
    if url.path.strip("/") or url.username is not None or url.port == 0 or not is_host(host):
        raise ValueError("expected HOST:PORT")
    return host, url.port or default_port


def url_device_path(url: SplitResult, default: str = "") -> str:
    path = unquote(url.path) or default
    if url.netloc or not path or "\0" in path:
        raise ValueError("expected the device's path, so three slashes after the colon")
    return path


def is_host(text: str) -> bool:
    """Whether the resolver would take this as a name or an address."""
    try:
        return text.isprintable() and " " not in text and bool(text.encode("idna"))
    except UnicodeError:
        return False
