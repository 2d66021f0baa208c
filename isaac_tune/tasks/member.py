"""One task as the driver follows it, from its worker's start to its result."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError, RuntimeEnvSetupError

from isaac_tune.tasks.host import Launch, Report, TaskHost
from isaac_tune.tasks.results import Ending, TaskResult, judge
from isaac_tune.tasks.transcript import Transcript, say
from isaac_tune.text import shorten

_ENDING_SECONDS = 20.0  # the keeper needs three; a node that takes this long no longer answers
_RemoteHost = ray.remote(TaskHost)


@dataclass(frozen=True)
class Output:
    path: Path
    limit: int
    is_live: bool


class Member:
    """It has at most one call to its worker under way. Whoever sees that `call` is answered calls `take_answer`."""

    def __init__(self, name: str, launch: Launch, output: Output) -> None:
        self.name = name
        self.call: Any = None
        self.hostname: str | None = None
        self.result: TaskResult | None = None
        self._launch, self._output = launch, output
        self._actor: Any = None
        self._node_id: str | None = None
        self._transcript: Transcript | None = None
        self._began = 0.0
        self._cancelled: tuple[str, float] | None = None

    def open_worker(self, options: Mapping[str, Any]) -> None:
        self._actor = _RemoteHost.options(**options).remote()
        self.call = self._actor.whereabouts.remote()

    def start(self) -> None:
        try:
            self._transcript = Transcript(self.name, self._output.path, self._output.limit, self._output.is_live)
        except OSError as error:
            self.finish(Ending.NOT_STARTED, f"cannot write {self._output.path}: {error.strerror}")
            return
        say(f"Started {self.name} on {self.hostname}.")
        self._began = time.monotonic()
        self.call = self._actor.start.remote(self._launch)

    def take_answer(self) -> None:
        call, self.call = self.call, None
        try:
            answer = ray.get(call)
        except RuntimeEnvSetupError as error:
            self.finish(Ending.NOT_STARTED, f"pip or py_modules could not be installed: {_setup_problem(error)}")
        except RayTaskError as error:
            self.finish(Ending.FAILED, f"its worker could not run it: {error.cause}")
        except RayError as error:
            self.finish(Ending.LOST, _loss(error))
        else:
            if isinstance(answer, Report):
                self._take_report(answer)
            else:
                self.hostname, self._node_id = answer

    def cancel(self, reason: str) -> None:
        """Call it until there is a result."""
        if self.result:
            return
        if self._transcript is None:
            self.finish(Ending.NOT_STARTED, reason)
        elif self._cancelled is None:
            self._cancelled = reason, time.monotonic() + _ENDING_SECONDS
            self._actor.end.remote()
        elif time.monotonic() > self._cancelled[1]:
            self.finish(Ending.LOST, "it did not confirm its end in time")

    def finish(self, ending: Ending, reason: str, exit_code: int | None = None) -> None:
        seconds, log = None, None
        if self._transcript:
            self._transcript.close()
            seconds, log = time.monotonic() - self._began, self._output.path.name
        self.result = TaskResult(self.name, ending, reason, exit_code, seconds, self.hostname, self._node_id, log)
        if self._actor is not None:
            say(f"{self.name} {ending.value.replace('_', ' ')}{f': {reason}' if reason else '.'}")
            ray.kill(self._actor)
        self._actor = self.call = None

    def _take_report(self, report: Report) -> None:
        assert self._transcript is not None
        self._transcript.write(report.output)
        if report.exit is None:
            self.call = self._actor.read.remote()
        elif self._cancelled and not report.exit.unasked:
            self.finish(Ending.CANCELLED, self._cancelled[0], report.exit.code)
        else:
            self._transcript.close()  # so that a last line without a newline counts
            self.finish(*judge(report.exit, self._transcript.scanner), report.exit.code)


def _setup_problem(error: RuntimeEnvSetupError) -> str:
    """pip's own errors, out of Ray's pages of traceback."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    from_pip = dict.fromkeys(line for line in lines if re.match(r"(ERROR|error):|.*No module named", line))
    return shorten("\n".join(from_pip or lines[-1:]), 1000)


def _loss(error: RayError) -> str:
    if missing := re.search(r"No module named '[\w.]+'", str(error)):
        return f"its worker could not start ({missing[0]}). Install isaac_tune on every node"
    return "its worker or its node went away"
