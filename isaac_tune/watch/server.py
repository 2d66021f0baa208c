"""The page and its updates over HTTP, on the loopback. No request names a file."""

from __future__ import annotations

import contextlib
import gzip
import json
import re
import secrets
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from isaac_tune.errors import IsaacTuneError
from isaac_tune.watch.feed import Feed

LOOPBACK = "127.0.0.1"
# Another site can point its own name at the loopback. Any port will do, since a tunnel has its own.
_OWN_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)
_UPDATE = "update?since="
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class WatchServer(ThreadingHTTPServer):
    def __init__(self, feed: Feed, port: int) -> None:
        """Raises `OSError`."""
        self.feed = feed
        self.token = secrets.token_urlsafe(16)
        """The first part of every path. Any user of the machine can reach the loopback."""
        super().__init__((LOOPBACK, port), _Handler)


class _Handler(BaseHTTPRequestHandler):
    server: WatchServer
    timeout = 120

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # a phone went to sleep
            super().handle()

    def do_GET(self) -> None:
        token, slash, path = self.path.removeprefix("/").partition("/")
        try:
            if not _OWN_HOST.fullmatch(self.headers.get("Host", "")):
                self._send(HTTPStatus.FORBIDDEN, "text/plain", "Open this page as localhost, through an ssh tunnel.")
            elif not slash or not secrets.compare_digest(token.encode(), self.server.token.encode()):
                self._send(HTTPStatus.FORBIDDEN, "text/plain", "Open the whole address that `watch` printed.")
            elif path.partition("?")[0] == "":
                self._send(HTTPStatus.OK, "text/html", self.server.feed.page())
            elif path.startswith(_UPDATE):
                update = self.server.feed.update(path.removeprefix(_UPDATE))
                self._send(HTTPStatus.OK, "application/json", json.dumps(update, separators=(",", ":")))
            else:
                self._send(HTTPStatus.NOT_FOUND, "text/plain", "There is only the report.")
        except IsaacTuneError as error:
            self._send(HTTPStatus.SERVICE_UNAVAILABLE, "text/plain", str(error))

    def _send(self, status: HTTPStatus, kind: str, text: str) -> None:
        body = text.encode(errors="backslashreplace")
        headers = _HEADERS | {"Content-Type": f"{kind}; charset=utf-8"}
        if "gzip" in self.headers.get("Accept-Encoding", ""):
            body = gzip.compress(body, compresslevel=4)
            headers["Content-Encoding"] = "gzip"
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """A line for each update would bury the address."""
