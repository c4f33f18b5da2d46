"""Serve the page."""

import socket

import uvicorn
from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send

from pytest_autovi.errors import CannotCheck
from pytest_autovi.web.app import app
from pytest_autovi.web.uploads import MAX_MEGABYTES


async def limited(scope: Scope, receive: Receive, send: Send) -> None:
    """The app, behind the upload limit."""
    if scope["type"] == "http" and scope["method"] == "POST":
        length = dict(scope["headers"]).get(b"content-length", b"")
        if not length.isdigit() or int(length) > MAX_MEGABYTES * 1_000_000:
            await PlainTextResponse(f"The limit is {MAX_MEGABYTES} MB.", 413)(scope, receive, send)
            return
    await app(scope, receive, send)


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
        uvicorn.Server(uvicorn.Config(limited, log_level="warning")).run([listener])
