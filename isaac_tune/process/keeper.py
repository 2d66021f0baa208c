"""The keeper: a tiny process that starts one trainer and outlives whoever asked for it.

It runs as a script, with nothing but the standard library. It is a grandchild of its client, in a session of its own,
because Ray kills a dying worker's children first. As a subreaper it inherits every orphan below it, so no daemon or
new session escapes. When the trainer exits, the client says so, the client's socket closes, or its
raylet dies (which a worker may outlive), it ends the whole tree.

Client to keeper: a length and a marshalled request; later, one byte, the signal to end the trainer with.
Keeper to client: a line with the keeper's and the trainer's ids; once the tree is gone, a line with the exit code,
whether the trainer exited unasked, and whether the keeper itself was told to stop, as when a scheduler ends the job.
"""

from __future__ import annotations

import contextlib
import ctypes
import marshal
import os
import select
import signal
import sys
import time

_SECONDS_PER_SIGNAL = 3.0
_GIVE_UP_SECONDS = 60.0  # a process stuck in a driver call can survive SIGKILL
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def descendants(ancestor: int) -> list[int]:
    children_of = _listed_children if os.path.exists("/proc/thread-self/children") else _children_by_scan
    found = [ancestor]
    for pid in found:
        found.extend(child for child in children_of(pid) if child not in found)
    return found[1:]


def _listed_children(pid: int) -> list[int]:
    children: list[int] = []
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with contextlib.suppress(OSError), open(f"/proc/{pid}/task/{thread}/children", "rb") as listing:
                children.extend(map(int, listing.read().split()))
    return children


def _children_by_scan(pid: int) -> list[int]:
    children = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as stat:
            if int(stat.read().rpartition(b")")[2].split()[1]) == pid:
                children.append(int(name))
    return children


def _prctl(option: int, value: int) -> None:
    ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)


class _Keeper:
    def __init__(self, client: int, output: int) -> None:
        self._client, self._output = client, output
        self._trainer = 0
        self._exit_code: int | None = None
        self._told_to_stop = False
        self._wakeup, alarm = os.pipe()
        os.set_blocking(alarm, False)
        signal.set_wakeup_fd(alarm, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, signal.SIGUSR1, signal.SIGUSR2, *_STOP_SIGNALS):
            signal.signal(number, self._note_signal)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        _prctl(_PR_SET_CHILD_SUBREAPER, 1)

    def serve(self) -> None:
        with open(self._client, "rb", closefd=False) as requests:
            size = int.from_bytes(requests.read(4), "little")
            if not size:
                return
            start, exit_file, lifeline, cleanup = marshal.loads(requests.read(size))
        argv, environment, directory, niceness, oom_score = start
        self._trainer = os.fork()
        if not self._trainer:
            _become_trainer(argv, environment, directory, niceness, oom_score, self._output)
        os.close(self._output)
        self._tell(f"{os.getpid()} {self._trainer}")
        first_signal = self._wait_for_the_end(lifeline)
        unasked = self._exit_code is not None and not self._told_to_stop
        if unasked:
            _write_note(exit_file, str(self._exit_code))
        self._end_tree(first_signal)
        if cleanup and not (unasked and self._exit_code == 0):
            _clean_up(cleanup, environment)
        if not unasked:
            _write_note(exit_file, "ended")
        code = -signal.SIGKILL if self._exit_code is None else self._exit_code
        self._tell(f"{code} {unasked:d} {self._told_to_stop and not unasked:d}")

    def _note_signal(self, number: int, _frame: object) -> None:
        self._told_to_stop |= number in _STOP_SIGNALS

    def _wait_for_the_end(self, lifeline: int | None) -> int:
        asked, watched = None, []
        with contextlib.suppress(OSError, AttributeError):  # older kernels cannot watch a process
            watched = [os.pidfd_open(lifeline)] if lifeline else []
        while self._reap() and self._trainer_may_go_on() and asked is None:
            ready = self._sleep(None, self._client, *watched)
            self._told_to_stop |= any(file in ready for file in watched)
            if self._client in ready:
                try:
                    asked = os.read(self._client, 1)
                except OSError:
                    asked = b""
        return asked[0] if asked else signal.SIGTERM

    def _trainer_may_go_on(self) -> bool:
        return self._exit_code is None and not self._told_to_stop

    def _end_tree(self, first_signal: int) -> None:
        for number in dict.fromkeys([first_signal, signal.SIGTERM]):
            self._signal_all(number, signal.SIGCONT)
            deadline = time.monotonic() + _SECONDS_PER_SIGNAL
            while self._reap() and time.monotonic() < deadline:
                self._sleep(0.05)
        deadline = time.monotonic() + _GIVE_UP_SECONDS
        while self._reap() and time.monotonic() < deadline:
            self._signal_all(signal.SIGKILL)
            self._sleep(0.05)

    def _signal_all(self, *numbers: int) -> None:
        for pid in descendants(os.getpid()):
            for number in numbers:
                with contextlib.suppress(OSError):
                    os.kill(pid, number)

    def _reap(self) -> bool:
        """Collect the dead, and say whether anything still lives below."""
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if pid == 0:
                return True
            if pid == self._trainer:
                self._exit_code = os.waitstatus_to_exitcode(status)

    def _sleep(self, seconds: float | None, *others: int) -> list[int]:
        watcher = select.poll()
        for file in (self._wakeup, *others):
            watcher.register(file, select.POLLIN)
        milliseconds = None if seconds is None else seconds * 1000
        ready = [file for file, _ in watcher.poll(milliseconds)]
        if self._wakeup in ready:
            os.read(self._wakeup, 4096)
        return ready

    def _tell(self, line: str) -> None:
        with contextlib.suppress(OSError):
            os.write(self._client, f"{line}\n".encode())


def _clean_up(command: list[str], environment: dict[str, str]) -> None:
    import subprocess  # here, since few runs need it

    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        subprocess.run(command, env=environment, timeout=_GIVE_UP_SECONDS, check=False)


def _write_note(path: str, text: str) -> None:
    with contextlib.suppress(OSError), open(path, "w") as note:
        note.write(f"{text}\n")


def _become_trainer(
    argv: list[str], environment: dict[str, str], directory: str, niceness: int, oom_score: int, output: int
) -> None:
    try:
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.setsid()
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        signal.set_wakeup_fd(-1)
        for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
            with contextlib.suppress(OSError, ValueError):
                signal.signal(number, signal.SIG_DFL)
        with contextlib.suppress(OSError):  # only a privileged process may become less nice
            os.setpriority(os.PRIO_PROCESS, 0, niceness)
        with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
            score.write(str(oom_score))
        os.chdir(directory)
        os.execvpe(argv[0], argv, environment)
    except (OSError, ValueError) as error:
        os.write(2, f"cannot start {argv[0]!r}: {getattr(error, 'strerror', error)}\n".encode())
    finally:
        os._exit(127)


def _main(client: int, output: int) -> None:
    if os.fork():
        os._exit(0)
    os.set_inheritable(client, False)
    os.set_inheritable(output, False)
    _Keeper(client, output).serve()
    os._exit(0)


if __name__ == "__main__":
    _main(int(sys.argv[1]), int(sys.argv[2]))
