import contextlib
import os
import re
import subprocess

from tests.support.helpers import Background, processes_below, wait_until


def assert_plays(command, log):
    """It has no end, so it must have loaded the checkpoint and then stay busy."""
    with (
        log.open("w") as output,
        Background(command, stdout=output, stderr=output, env=os.environ | {"PYTHONUNBUFFERED": "1"}) as player,
    ):
        wait_until(
            lambda: player.poll() is not None or re.search(r"(?i)loading (model )?checkpoint", log.read_text()), 300
        )
        with contextlib.suppress(subprocess.TimeoutExpired):
            player.wait(15)
        is_playing = player.poll() is None
        for child in processes_below(player.pid) if is_playing else ():
            child.kill()
    assert is_playing, log.read_text()
