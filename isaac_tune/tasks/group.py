"""How the driver follows tasks to their results. A group starts together: a whole gang, or one task of a queue."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError, RuntimeEnvSetupError

from isaac_tune.cluster.nodes import live_nodes
from isaac_tune.tasks.host import Launch, Report, TaskHost
from isaac_tune.tasks.placement import Demand, describe_demands, describe_nodes, why_impossible
from isaac_tune.tasks.reservation import Reservation, free_parts
from isaac_tune.tasks.results import Ending, TaskResult, Transcript, judge, say
from isaac_tune.text import shorten

_ENDING_SECONDS = 20.0  # the keeper needs three; a node that takes this long no longer answers
_REVIEW_SECONDS = 2.0
_REMINDER_SECONDS = 600.0

_RemoteHost = ray.remote(TaskHost)


@dataclass(frozen=True)
class Output:
    path: Path
    limit: int
    is_live: bool


class Member:
    """One task of a group, as the driver sees it.

    At most one call to its worker is under way. Once that `call` is answered, the driver calls `take_answer`.
    """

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

    @property
    def has_failed(self) -> bool:
        """Whether it has ended in any other way than with success."""
        return self.result is not None and self.result.outcome is not Ending.SUCCEEDED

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
        """Ask the task to end. Call this again and again until there is a result."""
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


class Group:
    """Reserves for all, opens a worker for each, and starts them once every worker is ready."""

    def __init__(self, members: Sequence[Member], demands: Sequence[Demand], growing: bool, shares_fate: bool) -> None:
        self.members = members
        self.demands = tuple(demands)
        self.is_waiting = True
        self._growing, self._shares_fate = growing, shares_fate
        self._reservation = Reservation(demands)
        self._has_started = False
        self._reviewed = self._reminded = -math.inf

    @property
    def is_done(self) -> bool:
        return all(member.result for member in self.members)

    def advance(self) -> None:
        failed = [member.name for member in self.members if member.has_failed]
        if failed and (self._shares_fate or not self._has_started):
            self.cancel(f"{failed[0]}, of the same gang, did not succeed")
        elif self.is_waiting:
            self._reserve()
        elif not self._has_started:
            self._start_if_ready()
        if self.is_done:
            self._reservation.release()

    def cancel(self, reason: str) -> None:
        self.is_waiting = False
        for member in self.members:
            member.cancel(reason)
        if self.is_done:
            self._reservation.release()

    def abandon(self) -> None:
        """Give up without waiting. Ray ends the workers of a released reservation, and their keepers end the tasks."""
        self._reservation.release()

    def _reserve(self) -> None:
        if not self._reservation.is_granted():
            is_first_try = self._reviewed == -math.inf
            if self._is_review_due():
                self._ask(is_first_try)
            return
        self.is_waiting = False
        for index, member in enumerate(self.members):
            member.open_worker(self._reservation.actor_options(index))

    def _ask(self, is_first_try: bool) -> None:
        nodes = live_nodes()
        if reason := why_impossible(self.demands, nodes, self._growing):
            self.cancel(f"the cluster has shrunk: {reason}")
            return
        self._reservation.request(nodes)
        if not is_first_try and time.monotonic() - self._reminded > _REMINDER_SECONDS:
            self._reminded = time.monotonic()
            subject = "The gang waits until all of it can start" if len(self.members) > 1 else "Waiting"
            growth = " The cluster may grow." if self._growing else ""
            free = f" Free now:\n{describe_nodes(free_parts(nodes))}" if len(self.members) > 1 else ""
            say(f"{subject}: {describe_demands(self.demands)}.{growth}{free}")

    def _start_if_ready(self) -> None:
        if all(member.hostname for member in self.members):
            self._has_started = True
            for member in self.members:
                member.start()
        elif self._is_review_due() and not self._reservation.is_granted():
            self.cancel("a reserved node went away")

    def _is_review_due(self) -> bool:
        is_due = time.monotonic() - self._reviewed > _REVIEW_SECONDS
        if is_due:
            self._reviewed = time.monotonic()
        return is_due


def _setup_problem(error: RuntimeEnvSetupError) -> str:
    """pip's own errors, out of Ray's pages of traceback."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    from_pip = dict.fromkeys(line for line in lines if re.match(r"(ERROR|error):|.*No module named", line))
    return shorten("\n".join(from_pip or lines[-1:]), 1000)


def _loss(error: RayError) -> str:
    if missing := re.search(r"No module named '[\w.]+'", str(error)):
        return f"its worker could not start ({missing[0]}). Install isaac_tune on every node"
    return "its worker or its node went away"
