"""The services that `notify` names, through Apprise. A URL is a secret, so an error names only its number."""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from isaac_tune.config.resolved import notify_variable
from isaac_tune.errors import ConfigError

if TYPE_CHECKING:
    from apprise import Apprise


def resolved_urls(entries: Sequence[str]) -> list[str]:
    """The URLs, with each `$NAME` looked up. Raises `ConfigError`."""
    urls = []
    for number, entry in enumerate(entries, start=1):
        url = entry
        if name := notify_variable(entry):
            url = os.environ.get(name, "").strip()
            if not url:
                raise ConfigError(f"notify: the variable {name} is not set. Export it.", ("notify",))
        if not len(_service(url)):
            message = f"notify: entry {number} is no URL that Apprise knows. Its documentation has each service's form."
            raise ConfigError(message, ("notify",))
        urls.append(url)
    return urls


def send(urls: Sequence[str], title: str, body: str, kind: str) -> list[str]:
    """Sends to all services at once, so that a dead service holds up no other. Returns a line for each failure."""
    services = [_service(url) for url in urls]
    with ThreadPoolExecutor(len(services)) as threads:
        results = threads.map(lambda service: service.notify(body, title, kind, body_format="text"), services)
    failed = [number for number, has_arrived in enumerate(results, start=1) if not has_arrived]
    return [f"notify: entry {number} did not take a message. Check its URL, and the network." for number in failed]


def _service(url: str) -> Apprise:
    try:
        from apprise import Apprise
    except ImportError:
        raise ConfigError("notify needs Apprise. Install it with `pip install apprise`.", ("notify",)) from None
    logging.getLogger("apprise").disabled = True  # its warnings quote URLs
    return Apprise(url)
