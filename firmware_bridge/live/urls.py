"""The parts of a source's URL. A faulty part raises ValueError, which `open_url` puts in the user's terms."""

import re
from collections.abc import Callable, Mapping
from urllib.parse import SplitResult, parse_qsl, urlsplit

from firmware_bridge.errors import SettingsError
from firmware_bridge.live.datagrams import is_host
from firmware_bridge.live.source import Source


def open_url(source: str, schemes: Mapping[str, tuple[Callable[[SplitResult], Source], str]]) -> Source:
    """schemes: for each, what opens it and an example."""
    scheme = source.partition("://")[0].lower()
    if scheme not in schemes:
        examples = ", ".join(example for _, example in schemes.values())
        raise SettingsError(f"{source}: unknown kind of source. Give a capture's path, or one of {examples}.")
    open_device, example = schemes[scheme]
    try:
        return open_device(urlsplit(source, allow_fragments=False))
    except ValueError as error:
        raise SettingsError(f"{source}: {error}. For example: {example}") from error


def url_options(url: SplitResult, allowed: dict[str, tuple[str, str]]) -> dict[str, str]:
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
