"""`isaac-tune watch`: the report over HTTP on the loopback, where only changed parts are sent.

No request names a file.
"""

from __future__ import annotations

import contextlib
import gzip
import json
import re
import secrets
import threading
import time
from collections.abc import Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import takewhile
from typing import Any

from isaac_tune.errors import IsaacTuneError
from isaac_tune.report.page.parts import PageParts
from isaac_tune.report.page.render import page_html
from isaac_tune.report.videos import Video
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.stored_sweep import SweepFollower

_REST_FOR_EACH_SECOND_OF_WORK = 10.0
"""A new verdict takes a look at every run. In a large sweep it is worked out less often, so that it costs no more."""
LOOPBACK = "127.0.0.1"
# Another site can point its own name at the loopback. Any port will do, since a tunnel has its own.
_OWN_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)
_LARGEST_PART = 8 * 2**20
_UPDATE = "update?since="
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Feed:
    def __init__(self, folder: SweepFolder) -> None:
        """Raises `ConfigError`."""
        self._follower = SweepFollower(folder)
        self._lock = threading.Lock()
        self._name = secrets.token_hex(8)
        """Tells this feed's versions from those of an earlier `watch` on the same port."""
        self._version = 0
        self._parts: dict[str, tuple[int, Any]] = {}
        """Each part with the version in which it last changed, in that order. A part that is gone is None."""
        self._stored = self._follower.look()
        self._rebuild()
        self._next_rebuild = 0.0  # the first build was slowed by imports

    def page(self) -> str:
        with self._lock:
            self._refresh()
            parts = {key: part for key, (_, part) in self._parts.items() if part is not None}
            return page_html(self._stored, parts, self._version_text())

    def update(self, since: str) -> dict[str, Any]:
        with self._lock:
            self._refresh()
            name, _, number = since.partition("-")
            is_whole = not (name == self._name and number.isdecimal() and len(number) < 20)
            known = 0 if is_whole else int(number)
            changed = takewhile(lambda item: item[1][0] > known, reversed(self._parts.items()))
            parts = {key: part for key, (_, part) in changed}
            return {"version": self._version_text(), "isWhole": is_whole, "parts": parts}

    def video(self, run_id: str) -> Video | None:
        """Only one that the page shows."""
        with self._lock:
            return next((video for video in self._page.videos.values() if video.run_id == run_id), None)

    def _version_text(self) -> str:
        return f"{self._name}-{self._version}"

    def _refresh(self) -> None:
        before, self._stored = self._stored, self._follower.look()
        is_new_invocation = (self._stored.state, self._stored.phase) != (before.state, before.phase)
        is_due = self._follower.changes != self._built_at and time.monotonic() >= self._next_rebuild
        if is_new_invocation or is_due or self._stored.state.sweep is not self._sweep:
            self._rebuild()
        else:
            self._store(self._page.moving(self._stored))

    def _rebuild(self) -> None:
        began = time.process_time()
        self._page = PageParts(self._stored)
        self._store(dict.fromkeys(self._parts) | self._page.all())
        self._built_at = self._follower.changes
        self._sweep = self._stored.state.sweep
        self._next_rebuild = time.monotonic() + _REST_FOR_EACH_SECOND_OF_WORK * (time.process_time() - began)

    def _store(self, parts: Mapping[str, Any]) -> None:
        self._version += 1
        for key, part in parts.items():
            if key not in self._parts or self._parts[key][1] != part:
                self._parts.pop(key, None)
                self._parts[key] = (self._version, part)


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
            elif video := self.server.feed.video(path.partition("?")[0].removeprefix("video/")):
                self._send_video(video)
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
        self._send_bytes(status, headers, body)

    def _send_video(self, video: Video) -> None:
        """A player asks for parts of it, and a phone's plays nothing without them."""
        asked = re.fullmatch(r"bytes=(\d{1,18})-(\d{0,18})", self.headers.get("Range", ""))
        first, last = 0, video.size - 1
        if asked:
            first = int(asked[1])
            last = min(int(asked[2] or last), last, first + _LARGEST_PART - 1)
        if first > last:
            self._send(HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE, "text/plain", "The video is shorter.")
            return
        try:
            with video.path.open("rb") as file:
                file.seek(first)
                body = file.read(last + 1 - first)
        except OSError:
            self._send(HTTPStatus.NOT_FOUND, "text/plain", "The video is gone.")
            return
        headers = _HEADERS | {"Content-Type": video.media_type, "Accept-Ranges": "bytes"}
        if asked:
            headers["Content-Range"] = f"bytes {first}-{last}/{video.size}"
        self._send_bytes(HTTPStatus.PARTIAL_CONTENT if asked else HTTPStatus.OK, headers, body)

    def _send_bytes(self, status: HTTPStatus, headers: dict[str, str], body: bytes) -> None:
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """A line for each update would bury the address."""
