"""Where a waiting trainer waits: the innermost line of the user's own code, in any process of its tree."""

from __future__ import annotations

import contextlib
import json
import linecache
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import psutil

_LIBRARY_CODE = re.compile(r"/(site|dist)-packages/(?!isaac_tune/demo/)|/lib/python3[\d.]*/|^<")
_WAITS_FOR_OTHERS = re.compile(
    r"/ray/_private/worker\.py:(get|wait|get_objects)$|/(subprocess|queue|threading|selectors)\.py:|/(multiprocessing|concurrent|distributed)/"
)
_RAY_SERVICE = re.compile(
    r"ray::(IDLE|DashboardAgent|RuntimeEnvAgent)|ray-dashboard|/ray/(dashboard|autoscaler|_private/(log_monitor|runtime_env))"
)
_STARTS_THE_PROGRAM = re.compile(r"(sys\.exit|exit|raise SystemExit)\([\w.]+\(\)\)|main\(\)")
_MOST_PROCESSES = 12
_FORBIDDEN = (
    "The system forbids reading a trainer's Python stacks, so the line where it waits is not known. To allow it, run "
    "`sudo sysctl kernel.yama.ptrace_scope=0` or `sudo setcap cap_sys_ptrace+ep $(which py-spy)`; in a container, "
    "add the SYS_PTRACE capability."
)


@dataclass(frozen=True)
class StackSample:
    place: str | None = None
    problem: str | None = None
    is_cause: bool = False
    """Whether the line holds things up by itself, and does not just wait for another process."""
    is_importing: bool = False


def find_waiting_line(members: Sequence[psutil.Process]) -> StackSample:
    py_spy = shutil.which("py-spy", path=os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", "")]))
    if py_spy is None:
        return StackSample(
            problem="py-spy is not installed, so the line where a trainer waits is not known. Install it."
        )
    pythons = list(filter(_is_python_worker, members))
    pythons = pythons[:1] + pythons[1:][-(_MOST_PROCESSES - 1) :]
    with ThreadPoolExecutor(4) as pool:
        dumps = list(pool.map(lambda process: _dump(py_spy, process.pid), pythons))
    votes: Counter[tuple[bool, bool, str]] = Counter()
    for process, dump in reversed(list(zip(pythons, dumps, strict=True))):  # of equals, the last started wins
        votes.update(_user_lines(process, dump))
    is_importing = any("importlib._bootstrap" in dump for dump in dumps)
    if not votes:
        is_forbidden = any(re.search("(?i)permission|not permitted", dump) for dump in dumps)
        return StackSample(problem=_FORBIDDEN if is_forbidden else None, is_importing=is_importing)
    is_cause, _, place = max(votes, key=lambda vote: (*vote[:2], votes[vote]))
    return StackSample(place, is_cause=is_cause, is_importing=is_importing)


def _is_python_worker(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        is_python = re.match("python|kit", os.path.basename(process.exe()))
        return bool(is_python) and not _RAY_SERVICE.search(" ".join(process.cmdline()[:3]))
    return False


def _dump(py_spy: str, pid: int) -> str:
    try:
        done = subprocess.run(
            [py_spy, "dump", "--json", "--nonblocking", "--pid", str(pid)], capture_output=True, timeout=5
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return (done.stderr if done.returncode else done.stdout).decode(errors="replace")


def _user_lines(process: psutil.Process, dump: str) -> Iterator[tuple[bool, bool, str]]:
    """For each thread in the user's code: whether it holds things up by itself, whether it is a main thread, and where.

    A driver that waits for its workers is in the user's code too, but the cause is in a worker.
    """
    with contextlib.suppress(ValueError, psutil.Error):
        for thread in json.loads(dump):
            frames = thread["frames"]  # innermost first
            own = next((at for at, frame in enumerate(frames) if not _LIBRARY_CODE.search(frame["filename"])), None)
            if own is None:
                continue
            file = os.path.realpath(os.path.join(process.cwd(), frames[own]["filename"]))
            if _only_starts_the_program(file, frames[own]["line"]):
                continue
            waits = any(_WAITS_FOR_OTHERS.search(f"{frame['filename']}:{frame['name']}") for frame in frames[:own])
            is_main = thread.get("thread_name") in (None, "MainThread")
            yield not waits, is_main, f"{file}:{frames[own]['line']} in {frames[own]['name']}"


def _only_starts_the_program(file: str, line: int) -> bool:
    """As the one line of an installed command does. It holds no wait that the user could remove."""
    return bool(_STARTS_THE_PROGRAM.fullmatch(linecache.getline(file, line).strip()))
