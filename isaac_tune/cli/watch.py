"""`isaac-tune watch`"""

from __future__ import annotations

import argparse
import contextlib
import socket
from typing import TYPE_CHECKING

from isaac_tune.errors import ConfigError
from isaac_tune.store.paths import SweepFolder

if TYPE_CHECKING:
    from isaac_tune.report.watch import Feed, WatchServer

_USUAL_PORT = 8642


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", metavar="DIR", help="the sweep's folder")
    parser.add_argument("--port", metavar="N", type=int, help=f"by default {_USUAL_PORT}, or else a free one")


def execute(options: argparse.Namespace) -> int:
    if not 0 <= (options.port or 0) < 2**16:
        raise ConfigError(f"--port {options.port} is no port. Use one from 1024 to 65535, or 0 for any free one.")
    # Here, so that --help does not wait for Optuna.
    from isaac_tune.report.watch import LOOPBACK, Feed

    with _server(Feed(SweepFolder.at(options.dir)), options.port) as server:
        port = server.server_port
        print(f"The report is at http://{LOOPBACK}:{port}/{server.token}/")
        print(f"From another machine, first run: ssh -N -L {port}:{LOOPBACK}:{port} {socket.gethostname()}")
        print("Ctrl+C ends this, and leaves the sweep alone.", flush=True)
        server.serve_forever()
    return 0


def _server(feed: Feed, port: int | None) -> WatchServer:
    from isaac_tune.report.watch import WatchServer

    if port is None:
        with contextlib.suppress(OSError):
            return WatchServer(feed, _USUAL_PORT)
    try:
        return WatchServer(feed, port or 0)
    except OSError as error:
        raise ConfigError(f"cannot use port {port}: {error.strerror}. Choose another --port.") from None
