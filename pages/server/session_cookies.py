"""Authenticate browsers by token and cookie only, since a reverse proxy looks like the owner."""

import hashlib
import os
import re
import secrets
import webbrowser
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

import streamlit as st
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mlcore.cli.launcher import TOKEN_VARIABLE
from pages.server._compat import get_server_url, is_host_allowed

OWNER_COOKIE_PREFIX = "mlcore_owner"
# Servers on one host share this cookie. Each keeps a valid key, so none overwrites another's.
SESSION_COOKIE = "mlcore_visitor"
OWNER_IDENTITY = "owner"
# The maximum that browsers allow. Each page load renews it.
COOKIE_MAX_AGE_SECONDS = 400 * 24 * 3600
SESSION_KEY_PATTERN = re.compile("[0-9a-f]{64}")
WEBSOCKET_POLICY_VIOLATION = 1008


def _is_valid_token(request_token: str | None) -> bool:
    server_token = os.environ.get(TOKEN_VARIABLE)
    return bool(
        server_token
        and request_token
        and secrets.compare_digest(request_token.encode(), server_token.encode())
    )


def get_owner_cookie_name(headers: Mapping[str, str]) -> str:
    """Return a name that is specific to this server, as cookies are shared across ports."""
    address = f"{headers.get('host', '')}/{st.get_option('server.baseUrlPath')}"
    return f"{OWNER_COOKIE_PREFIX}_{hashlib.sha256(address.encode()).hexdigest()[:8]}"


@dataclass(frozen=True)
class Credentials:
    """The identity that a request's cookies authenticate."""

    is_owner: bool = False
    has_expired_token: bool = False  # The owner token predates a server restart.
    session_key: str | None = None

    @classmethod
    def from_request(cls, cookies: Mapping[str, str], headers: Mapping[str, str]) -> Credentials:
        token = cookies.get(get_owner_cookie_name(headers))
        is_owner = _is_valid_token(token)
        return cls(is_owner, token is not None and not is_owner, get_session_key(cookies))

    def can_act_as(self, identity: str) -> bool:
        """Return whether these credentials grant access to `identity`.

        An empty `identity` belongs to a browser without cookies, and any request may use it.
        """
        if identity == OWNER_IDENTITY:
            return self.is_owner
        return not identity or secrets.compare_digest(identity, self.session_key or "")


def get_session_key(cookies: Mapping[str, str]) -> str | None:
    key = cookies.get(SESSION_COOKIE, "")
    return key if SESSION_KEY_PATTERN.fullmatch(key) else None


def print_owner_url() -> None:
    """Print the owner's login URL, and open it in a browser unless the server is headless."""
    if token := os.environ.get(TOKEN_VARIABLE):
        if st.get_option("server.address") in (None, "127.0.0.1", "0.0.0.0", "::"):
            host = "127.0.0.1"
        else:
            host = next(iter(st.get_option("server.allowedHosts")), "localhost")
        url = f"{get_server_url(host)}/?token={token}"
        print(f"Your saved runs are at {url}\nKeep that address to yourself.", flush=True)
        if not st.get_option("server.headless"):
            webbrowser.open(url)


def _build_cookie_header(connection: HTTPConnection, name: str, value: str) -> str:
    response = Response()
    is_https = connection.url.scheme == "https"
    response.set_cookie(
        name, value, COOKIE_MAX_AGE_SECONDS, secure=is_https, httponly=True, samesite="lax"
    )
    return response.headers["set-cookie"]


def _is_untrusted_request(connection: HTTPConnection) -> bool:
    """Return whether the Host header is not allowed, or the Origin header differs from it.

    Streamlit checks the host of WebSockets only, and makes an external request for unknown origins.
    A page on another port of this host is untrusted too, although the browser sends it this app's
    cookies.
    """
    host = connection.headers.get("host")
    origin = connection.headers.get("origin")
    return not is_host_allowed(host) or (origin is not None and urlsplit(origin).netloc != host)


class AuthMiddleware:
    """ASGI middleware that rejects untrusted requests and sets each browser's session cookie."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        connection = HTTPConnection(scope)
        if _is_untrusted_request(connection):
            if scope["type"] == "websocket":
                return await send({"type": "websocket.close", "code": WEBSOCKET_POLICY_VIOLATION})
            error_message = (
                "The Host header is not in server.allowedHosts, or the Origin header differs from "
                "it. See docs/serving.md."
            )
            return await PlainTextResponse(error_message, 403)(scope, receive, send)
        # Set cookies on HTML only: a script or an image can come from a cache shared by sessions.
        if scope["type"] != "http" or "text/html" not in connection.headers.get("accept", ""):
            return await self.app(scope, receive, send)
        if (request_token := connection.query_params.get("token")) is not None:
            return await _build_login_response(connection, request_token)(scope, receive, send)
        session_key = get_session_key(connection.cookies) or secrets.token_hex(32)

        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.append(
                    "set-cookie", _build_cookie_header(connection, SESSION_COOKIE, session_key)
                )
                headers["cache-control"] = "private, no-cache"
            await send(message)

        return await self.app(scope, receive, send_with_cookie)


def _build_login_response(connection: HTTPConnection, request_token: str) -> Response:
    if not _is_valid_token(request_token):
        error_message = "Invalid token. Open the URL that 'mlcore app' printed at its latest start."
        return PlainTextResponse(error_message, 403)
    # The redirect removes the token from the address bar, which others may see.
    cookie = _build_cookie_header(
        connection, get_owner_cookie_name(connection.headers), request_token
    )
    return RedirectResponse("./", 303, {"set-cookie": cookie, "cache-control": "no-store"})
