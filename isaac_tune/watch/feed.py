"""The report's parts as they change, so that a page is sent only those that it lacks."""

from __future__ import annotations

import secrets
import threading
import time
from collections.abc import Mapping
from itertools import takewhile
from typing import Any

from isaac_tune.report.page.parts import PageParts
from isaac_tune.report.page.render import page_html
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.stored_sweep import SweepFollower

_REST_FOR_EACH_SECOND_OF_WORK = 10.0
"""A new verdict takes a look at every run. In a large sweep it is worked out less often, so that it costs no more."""


class Feed:
    def __init__(self, folder: SweepFolder) -> None:
        """Raises `ConfigError`."""
        self._follower = SweepFollower(folder)
        self._lock = threading.Lock()
        self._name = secrets.token_hex(8)
        """Tells its versions from those of an earlier `watch` on the same port."""
        self._version = 0
        self._parts: dict[str, tuple[int, Any]] = {}
        """Each with the version in which it last changed, and in that order. None for one that is gone."""
        self._stored = self._follower.look()
        self._rebuild()
        self._next_rebuild = 0.0  # the first one was slowed by imports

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

    def _version_text(self) -> str:
        return f"{self._name}-{self._version}"

    def _refresh(self) -> None:
        before, self._stored = self._stored, self._follower.look()
        is_new_invocation = (self._stored.state, self._stored.phase) != (before.state, before.phase)
        is_due = self._follower.changes != self._built_at and time.monotonic() >= self._next_rebuild
        if is_new_invocation or is_due or self._stored.state.settings is not self._settings:
            self._rebuild()
        else:
            self._store(self._page.moving(self._stored))

    def _rebuild(self) -> None:
        began = time.process_time()
        self._page = PageParts(self._stored)
        self._store(dict.fromkeys(self._parts) | self._page.all())
        self._built_at = self._follower.changes
        self._settings = self._stored.state.settings
        self._next_rebuild = time.monotonic() + _REST_FOR_EACH_SECOND_OF_WORK * (time.process_time() - began)

    def _store(self, parts: Mapping[str, Any]) -> None:
        self._version += 1
        for key, part in parts.items():
            if key not in self._parts or self._parts[key][1] != part:
                self._parts.pop(key, None)
                self._parts[key] = (self._version, part)
