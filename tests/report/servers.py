import contextlib
import json
import subprocess
import urllib.request
from urllib.parse import urlencode

from tests.support.ports import free_port


@contextlib.contextmanager
def serving(*command):
    """Starts a server on the loopback. The function that it yields fetches JSON, or None while there is no answer."""
    port = free_port()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def fetch(path, **query):
        assert server.poll() is None, "the server has ended"
        try:
            with opener.open(f"http://127.0.0.1:{port}{path}?{urlencode(query)}", timeout=30) as answer:
                return json.load(answer)
        except OSError:
            return None

    with subprocess.Popen([*map(str, command), "--host", "127.0.0.1", "--port", str(port)]) as server:
        try:
            yield fetch
        finally:
            server.kill()
