"""Who may use a page: this machine, or whoever has the token; and never another site through their browser."""

import secrets
from ipaddress import ip_address

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}
_COOKIE_S = 365 * 86_400


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def guard(token: str | None) -> Middleware:
    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            host = request.url.host or ""
        except ValueError as error:
            raise web.HTTPBadRequest(text="The Host header is malformed.") from error
        if token is not None:
            _check_token(request, token)
        elif not is_loopback(host):
            # Another site can point its own name at 127.0.0.1, but its requests still carry that name.
            raise web.HTTPForbidden(text="Open this page as 127.0.0.1 or localhost.")
        origin = request.headers.get("Origin", "").partition("://")[2]
        if request.method not in ("GET", "HEAD") and origin != request.host:
            raise web.HTTPForbidden(text="Only wavefix's own page may make changes.")
        return await handler(request)

    return check


def _check_token(request: web.Request, token: str) -> None:
    cookie = f"wavefix-{request.url.port}"  # a host's ports share their cookies
    offered = request.query.get("token", request.cookies.get(cookie, ""))
    if not (offered.isascii() and secrets.compare_digest(offered, token)):
        raise web.HTTPForbidden(text="Open the link that wavefix printed when it started: it holds a token.")
    if "token" in request.query:  # out of the address bar and the history
        redirect = web.HTTPSeeOther("/")
        redirect.set_cookie(cookie, token, max_age=_COOKIE_S, httponly=True, samesite="Lax")
        raise redirect


async def add_headers(_request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-cache")
