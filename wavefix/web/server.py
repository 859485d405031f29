"""Serving a page until the command is stopped."""

import asyncio
import io
import logging
import os
import re
import secrets
import socket
import sys
from contextlib import suppress
from pathlib import Path
from string import Template
from typing import Any
from urllib.parse import urlsplit

import ifaddr
import segno
from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ValidationError
from pydantic_core import to_json

from firmware_bridge.errors import WavefixError
from training.survey.site import FloorPlan
from wavefix.web.guard import add_headers, guard, is_loopback

_STATIC = Path(__file__).with_name("static")
_TOKEN_VARIABLE = "WAVEFIX_TOKEN"
_MAX_REQUEST_BYTES = 2**20

log = logging.getLogger(__name__)


class Listener:
    """An open port, and the links to it. It is opened first, so that a port in use is refused before other work."""

    def __init__(self, address: str) -> None:
        host, port = _host_and_port(address)
        self.token = None if is_loopback(host) and not os.environ.get(_TOKEN_VARIABLE) else _token()
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self.socket = socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
        except OSError as error:
            cause = (error.strerror or str(error)).partition(" (while")[0]
            raise WavefixError(f"cannot listen on {address}: {cause}. Give another with --listen.") from error
        query = f"?token={self.token}" if self.token else ""
        self.links = [f"http://{name}:{self.socket.getsockname()[1]}/{query}" for name in _names_of(host)]

    def close(self) -> None:
        self.socket.close()

    def serve(self, page: str, title: str, routes: list[web.RouteDef]) -> None:
        """Serve static/PAGE.html inside the frame that all pages share, until Ctrl-C or SIGTERM."""
        frame = Template((_STATIC / "frame.html").read_text("utf-8"))
        html = frame.substitute(page=page, title=title, body=(_STATIC / f"{page}.html").read_text("utf-8"))

        async def index(_request: web.Request) -> web.Response:
            return web.Response(text=html, content_type="text/html")

        app = web.Application(middlewares=[guard(self.token), _faults], client_max_size=_MAX_REQUEST_BYTES)
        app.on_response_prepare.append(add_headers)
        app.add_routes([web.get("/", index), web.static("/static", _STATIC), *routes])
        loop = asyncio.new_event_loop()
        web.run_app(
            app, sock=self.socket, access_log=None, shutdown_timeout=1, print=self._announce, loop=loop
        )

    def _announce(self, _running_on: str) -> None:
        for link in self.links:
            if self.token and sys.stderr.isatty():
                segno.make_qr(link).terminal(code := io.StringIO(), compact=True, border=2)
                sys.stderr.write(code.getvalue())  # in one piece, or a log line may land inside it
            print(link, flush=True)
        which = "that link" if len(self.links) == 1 else "the link on your own network"
        log.info("Open %s in a browser. Ctrl-C ends this.", which)


def _host_and_port(address: str) -> tuple[str, int]:
    with suppress(ValueError):
        url = urlsplit(f"//:{address}" if address.isdecimal() else f"//{address}")
        if url.port is not None and not url.path and url.username is None:
            return (url.hostname or "127.0.0.1").encode("idna").decode(), url.port
    raise WavefixError(f"--listen {address}: expected HOST:PORT, such as 0.0.0.0:8080.")


def _names_of(host: str) -> list[str]:
    """The hosts to put in links. For a wildcard address, these are this machine's network addresses."""
    if host not in ("0.0.0.0", "::"):
        return [f"[{host}]" if ":" in host else host]
    own = [address.ip for adapter in ifaddr.get_adapters() for address in adapter.ips]
    return [each for each in own if isinstance(each, str) and not is_loopback(each)] or ["127.0.0.1"]


def _token() -> str:
    token = os.environ.get(_TOKEN_VARIABLE) or secrets.token_urlsafe(16)
    if not re.fullmatch(r"[A-Za-z0-9_-]{16,128}", token):
        raise WavefixError(f"{_TOKEN_VARIABLE} must be 16 to 128 letters, digits, - or _.")
    return token


@web.middleware
async def _faults(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Turn errors into a 400 response, whose text the page shows."""
    try:
        return await handler(request)
    except (WavefixError, ConnectionError) as error:  # the second from a phone that left in mid-upload
        raise web.HTTPBadRequest(text=str(error)) from error
    except ValidationError as error:
        fault = error.errors()[0]
        place = next((part for part in reversed(fault["loc"]) if isinstance(part, str)), "request")
        raise web.HTTPBadRequest(text=f"{place}: {fault['msg'].removeprefix('Value error, ')}.") from error


def query_integer(request: web.Request, name: str, default: int | None = None) -> int:
    try:
        return int(request.query.get(name, str(default)))
    except ValueError as error:
        raise web.HTTPBadRequest(text=f"{name}: must be a whole number.") from error


def plan_response(plan: FloorPlan | None) -> web.Response:
    if not plan:
        raise web.HTTPNotFound
    return web.Response(body=plan.image, content_type=plan.media_type)


def json_response(value: Any) -> web.Response:
    """value: may hold dataclasses and pydantic models."""
    return web.Response(body=to_json(value, inf_nan_mode="null"), content_type="application/json")
