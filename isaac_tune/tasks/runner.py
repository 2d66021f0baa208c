"""Running a list of tasks on the connected cluster, from the first check to the table of results."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import signal
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import ray

from isaac_tune.cluster.nodes import can_grow, live_nodes
from isaac_tune.errors import ConfigError, IsaacTuneError
from isaac_tune.process.environment import variables_to_restore
from isaac_tune.process.signals import StopRequest
from isaac_tune.store.files import write_json
from isaac_tune.tasks import gpu_check
from isaac_tune.tasks.group import Group, Member, Output
from isaac_tune.tasks.host import Launch
from isaac_tune.tasks.placement import Demand, describe_nodes, why_impossible
from isaac_tune.tasks.results import Ending, TaskResult, log_names, say, table, tally
from isaac_tune.tasks.spec import Task, TaskList

_TICK_SECONDS = 0.1
_ASKED_AHEAD_TO_GROW = 32


@dataclass(frozen=True)
class RunOptions:
    name: str
    output_dir: str | None = None
    only_check_gpus: bool = False
    is_live: bool = True
    user_variables: dict[str, str] = dataclasses.field(default_factory=lambda: variables_to_restore(os.environ))
    """Taken when the options are made, which is before Ray starts."""


def run_tasks(listed: TaskList, options: RunOptions, stop: StopRequest) -> list[TaskResult]:
    """Raises `ConfigError`, before anything starts, if a task can never run."""
    nodes, growing = live_nodes(), can_grow()
    demands = [Demand.of(task, listed.concurrent) for task in listed.tasks]
    if listed.concurrent:
        spans = [slice(None)]
    else:
        spans = [slice(index, index + 1) for index in range(len(demands))]
    for span in spans:
        if reason := why_impossible(demands[span], nodes, growing):
            raise ConfigError(f"{reason}\nThe cluster has:\n{describe_nodes(nodes)}")

    folder = _make_folder(options)
    say(f"Output is kept in {folder}.")
    if options.only_check_gpus and not any(node.gpus for node in nodes):
        say("The cluster has no GPU, so there is no isolation to check.")
    members = [
        Member(task.name, _launch(task, options), Output(folder / file, listed.max_output_size, options.is_live))
        for task, file in zip(listed.tasks, log_names([task.name for task in listed.tasks]), strict=True)
    ]
    groups = [Group(members[span], demands[span], growing, shares_fate=not options.only_check_gpus) for span in spans]
    _drive(groups, stop, _ASKED_AHEAD_TO_GROW if growing else 1)

    results = [member.result for member in members if member.result]
    with contextlib.suppress(OSError):  # the table says the same
        write_json(folder / "results.json", {"tasks": list(map(dataclasses.asdict, results))})
    say(f"\n{table(results)}\n\n{tally(results)}. Output is in {folder}.")
    return results


def exit_code(results: Sequence[TaskResult], stop: StopRequest) -> int:
    if stop.signal_number:
        return 128 + stop.signal_number
    return int(any(result.outcome is not Ending.SUCCEEDED for result in results))


def _drive(groups: list[Group], stop: StopRequest, asked_ahead: int) -> None:
    try:
        while groups := _unfinished(groups):
            active = list(_in_turn(groups, asked_ahead))
            _take_answers(active)
            for group in groups if stop.signal_number else active:
                if stop.signal_number:
                    group.cancel(f"stopped by {signal.Signals(stop.signal_number).name}")
                else:
                    group.advance()
    except (ray.exceptions.RayError, ConnectionError) as error:
        raise IsaacTuneError(f"the Ray cluster was lost, and the tasks with it: {error}") from None
    finally:
        with contextlib.suppress(ray.exceptions.RayError, ConnectionError):
            for group in groups:
                group.abandon()


def _unfinished(groups: Sequence[Group]) -> list[Group]:
    return [group for group in groups if not group.is_done]


def _in_turn(groups: Sequence[Group], asked_ahead: int) -> Iterator[Group]:
    """Tasks that ask for the same start in their order. An autoscaler must see several of them to add enough nodes."""
    waiting: Counter[tuple[Demand, ...]] = Counter()
    for group in groups:
        waiting[group.demands] += group.is_waiting
        if not group.is_waiting or waiting[group.demands] <= asked_ahead:
            yield group


def _take_answers(groups: Sequence[Group]) -> None:
    members = [member for group in groups for member in group.members]
    by_call = {member.call: member for member in members if member.call}
    if not by_call:
        time.sleep(_TICK_SECONDS)
    elif ray.wait(list(by_call), timeout=_TICK_SECONDS)[0]:
        for call in ray.wait(list(by_call), num_returns=len(by_call), timeout=0)[0]:
            by_call[call].take_answer()


def _launch(task: Task, options: RunOptions) -> Launch:
    python_words = ["-m", gpu_check.__name__, str(task.num_gpus)] if options.only_check_gpus else task.py_args
    variables = options.user_variables | task.env
    words = python_words or task.command or []
    return Launch(words, bool(python_words), os.getcwd(), variables, task.num_cpus, task.num_gpus)


def _make_folder(options: RunOptions) -> Path:
    usual = f"logs/tasks/{options.name}/{time.strftime('%Y-%m-%d_%H-%M-%S')}"
    wanted = os.path.abspath(os.path.expanduser(options.output_dir or usual))
    try:
        if options.output_dir:
            os.makedirs(wanted, exist_ok=True)
            return Path(wanted)
        os.makedirs(os.path.dirname(wanted), exist_ok=True)
        for attempt in count(1):  # another run may have started in the same second
            folder = wanted if attempt == 1 else f"{wanted}_{attempt}"
            with contextlib.suppress(FileExistsError):
                os.mkdir(folder)
                break
    except OSError as error:
        raise ConfigError(f"cannot make the folder {wanted}: {error.strerror}. Give another --output_dir.") from None
    return Path(folder)
