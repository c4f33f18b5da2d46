"""Serve the page, to its own browser tabs only."""

import ipaddress
import socket
from dataclasses import dataclass
from urllib.parse import urlsplit

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocketClose

from pytest_autovi.errors import CannotCheck
from pytest_autovi.web.app import app
from pytest_autovi.web.uploads import MAX_MEGABYTES


@dataclass(frozen=True)
class Guarded:
    """The app, closed to other sites and to oversized uploads.

    Any site that is open in the user's browser can send requests to a loopback address, under its
    own `Origin` or, by rebinding its DNS name, under its own `Host`.
    """

    host: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await app(scope, receive, send)
            return
        headers = Headers(scope=scope)
        if not self._is_own(headers):
            refusal = PlainTextResponse("This page answers only at its own address.", 403)
            await (refusal if scope["type"] == "http" else WebSocketClose())(scope, receive, send)
        elif scope.get("method") == "POST" and not _is_within_limit(headers):
            await PlainTextResponse(f"The limit is {MAX_MEGABYTES} MB.", 413)(scope, receive, send)
        else:
            await app(scope, receive, send)

    def _is_own(self, headers: Headers) -> bool:
        address = headers.get("host", "")
        if headers.get("origin") not in (None, f"http://{address}", f"https://{address}"):
            return False
        try:
            name = urlsplit(f"//{address}").hostname or ""
            if name in ("localhost", self.host.lower()):
                return True
            everywhere = self.host in ("0.0.0.0", "::", "")
            if everywhere and name == socket.gethostname().lower():
                return True
            return ipaddress.ip_address(name).is_loopback or everywhere
        except ValueError:
            return False


def _is_within_limit(headers: Headers) -> bool:
    length = headers.get("content-length", "")
    return length.isdecimal() and int(length) <= MAX_MEGABYTES * 1_000_000


def serve(host: str, port: int) -> None:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise CannotCheck(
            f"Can't listen on {host}:{port}: {error.strerror}. Try another --port."
        ) from None
    with listener:
        address = f"[{host}]" if ":" in host else host
        print(
            f"Serving on http://{address}:{listener.getsockname()[1]} (Ctrl+C stops it)", flush=True
        )
        config = uvicorn.Config(Guarded(host), log_level="warning", interface="asgi3")
        uvicorn.Server(config).run([listener])
