"""Inside an allocation: slurm_node.py starts on every node, and this process sees the job through."""

from __future__ import annotations

import os
import re
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from isaac_tune.errors import IsaacTuneError
from isaac_tune.launch.remote_command import RemoteCommand
from isaac_tune.launch.slurm_grant import gpus_by_node_list
from isaac_tune.launch.slurm_script import JOB_FILES
from isaac_tune.process.signals import StopRequest
from isaac_tune.store.files import read_json, write_json

TOKEN_VARIABLE = "ISAAC_TUNE_JOB_TOKEN"
_ASKS_FOR_GPUS = re.compile(r"SLURM_(GPUS(_PER_\w+)?|NTASKS_PER_GPU|TRES_PER_TASK|(GPU|TRES)_BIND)")  # srun's options


@dataclass(frozen=True)
class _Agent:
    process: subprocess.Popen[bytes]
    nodes: list[str]


class Rendezvous:
    """Notes that the job's processes leave each other on the shared file system."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def post(self, name: str, **content: Any) -> None:
        write_json(self.folder / name, content)

    def read(self, name: str) -> dict[str, Any] | None:
        return read_json(self.folder / name) if name in self.names() else None

    def names(self) -> list[str]:
        """The names of all notes. A folder that is gone counts as the note "exit".

        The folder is listed, because NFS remembers for a while that a file was missing.
        """
        try:
            return os.listdir(self.folder)
        except OSError:
            return ["exit"]


def run_in_allocation(
    remote_command: RemoteCommand, ready_timeout: float, requeues: int | None, say: Callable[[str], None]
) -> int:
    """The command's exit code. `requeues` is how often the job may be requeued; None if the job is not ours."""
    job_id = os.environ["SLURM_JOB_ID"]
    restarts = int(os.environ.get("SLURM_RESTART_COUNT") or 0)
    if requeues is not None and restarts > requeues:
        raise IsaacTuneError(f"the job was restarted {restarts} times, past --max_requeues. Submit it again to resume.")
    JOB_FILES.mkdir(parents=True, exist_ok=True)
    rendezvous = Rendezvous(Path(tempfile.mkdtemp(prefix=f"job-{job_id}-", dir=JOB_FILES)).resolve())
    try:
        with StopRequest().listening() as stop:
            agents = _start_agents(rendezvous, remote_command, ready_timeout)
            while any(agent.process.poll() is None for agent in agents):
                if stop.signal_number and "stop" not in rendezvous.names():
                    rendezvous.post("stop", signal=stop.signal_number)
                _watch_agents(agents, rendezvous)
                time.sleep(0.2)
        ending = rendezvous.read("exit")
        code: int = ending["code"] if ending else 1
    finally:
        shutil.rmtree(rendezvous.folder, ignore_errors=True)
    if stop.signal_number == signal.SIGUSR1 and code == 128 + signal.SIGUSR1 and requeues is not None:
        if restarts < requeues:
            say(f"The time limit is near. Requeue {restarts + 1} of at most {requeues}.")
            subprocess.run(["scontrol", "requeue", job_id], check=False)
        else:
            say("The time limit is near, and --max_requeues is used up. Submit the same command to resume.")
    return code


def _watch_agents(agents: list[_Agent], rendezvous: Rendezvous) -> None:
    """Post a note for each agent that has died, so that the other nodes stop waiting for it."""
    ended = [agent for agent in agents if agent.process.poll() is not None]
    notes = rendezvous.names()  # after the poll, so that no last note of an ended agent is missed
    if agents[0] in ended and "exit" not in notes:
        rendezvous.post("exit", code=1)
    for agent in ended:
        for node in agent.nodes:
            if f"ready-{node}" not in notes and f"failed-{node}" not in notes:
                rendezvous.post(f"failed-{node}")


def _start_agents(rendezvous: Rendezvous, remote_command: RemoteCommand, ready_timeout: float) -> list[_Agent]:
    """The head's process first. In a batch job it runs outside of srun, which answers SIGTERM by killing its step."""
    nodes = _hostnames(os.environ["SLURM_JOB_NODELIST"])
    if not nodes:
        raise IsaacTuneError(
            "scontrol does not list this allocation's nodes. Check that SLURM_JOB_NODELIST is its own."
        )
    here = None if "SLURM_STEP_ID" in os.environ else os.environ.get("SLURMD_NODENAME")
    head = here or nodes[0]
    rendezvous.post("job", words=remote_command.words, nodes=nodes, head=head, ready_timeout=ready_timeout)
    program = [sys.executable, "-m", "isaac_tune.launch.slurm_node", str(rendezvous.folder)]
    # The head has a process to itself, whose end shows that the head is gone.
    gpus_of = _gpus_by_node()
    launchers: list[tuple[list[str], list[str]]] = [([], [head])] if here else list(_steps([head], gpus_of))
    launchers += _steps([node for node in nodes if node != head], gpus_of)
    environment = {name: value for name, value in os.environ.items() if not _ASKS_FOR_GPUS.fullmatch(name)}
    environment |= {TOKEN_VARIABLE: secrets.token_hex(32), "PYTHONUNBUFFERED": "1"}
    # In a session of its own, srun misses Ctrl+C, at which it would kill the step.
    return [
        _Agent(subprocess.Popen([*launcher, *program], env=environment, start_new_session=True), members)
        for launcher, members in launchers
    ]


def _gpus_by_node() -> dict[str, int]:
    """How many GPUs the job has on each node. Nodes without any are left out."""
    granted = gpus_by_node_list(_scontrol("--details", "show", "job", os.environ["SLURM_JOB_ID"]))
    gpus_of: dict[str, int] = {}
    for node_list, gpus in granted.items():
        if gpus:
            gpus_of |= dict.fromkeys(_hostnames(node_list), gpus)
    return gpus_of


def _steps(nodes: list[str], gpus_of: dict[str, int]) -> Iterator[tuple[list[str], list[str]]]:
    """An `srun` for the nodes with each number of GPUs, and those nodes.

    A step that does not name its GPUs gets too few or none, or is refused, under most ways of asking for them.
    """
    for gpus in dict.fromkeys(gpus_of.get(node) for node in nodes):
        members = [node for node in nodes if gpus_of.get(node) == gpus]
        step = ["srun", f"--nodes={len(members)}", f"--ntasks={len(members)}", f"--nodelist={','.join(members)}"]
        if gpus:
            step.append(f"--gres=gpu:{gpus}")
        elif gpus_of:
            step.append("--gres=none")
        step += ["--ntasks-per-node=1", "--whole", "--overlap", "--cpu-bind=none", "--mpi=none", "--export=ALL"]
        yield [*step, "--no-kill", "--kill-on-bad-exit=0", "--wait=0", "--input=none"], members


def _hostnames(node_list: str) -> list[str]:
    return _scontrol("show", "hostnames", node_list).split()


def _scontrol(*words: str) -> str:
    return subprocess.run(["scontrol", *words], capture_output=True, text=True, check=False).stdout
