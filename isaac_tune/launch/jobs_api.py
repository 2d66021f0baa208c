"""Sending a command to a running cluster through Ray's Jobs API."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import os
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from ray.job_submission import JobSubmissionClient

from isaac_tune.errors import ConfigError, IsaacTuneError
from isaac_tune.launch.remote_command import RemoteCommand, plain_name, shell_exit_code
from isaac_tune.process.own_variables import environment_with
from isaac_tune.process.signals import StopRequest

_RESULTS = PurePosixPath("~/isaac_tune")
_NOT_UPLOADED = ["/sweeps/", "/logs/", "/outputs/", ".git/", ".venv/", "__pycache__/"]
_SECONDS_TO_END_RUNS = 25
_MOST_FAILURES_IN_A_ROW = 300  # at least a second apart


class RayJob:
    def __init__(self, address: str) -> None:
        self.address = address if "://" in address else f"http://{address}"
        self.id = ""
        logging.getLogger("ray.dashboard").setLevel(logging.WARNING)
        logging.getLogger("ray._private.runtime_env").setLevel(logging.WARNING)
        # Ray's client would prefer these variables to the address that it is given.
        with (
            self._explained(),
            environment_with(dict.fromkeys(("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"), self.address)),
        ):
            self._client = JobSubmissionClient(self.address)

    def submit(self, remote_command: RemoteCommand, python: str, upload: bool) -> str | None:
        """Returns the folder of the results on the cluster. It lies outside the uploaded folder, which Ray deletes."""
        results = None
        if remote_command.is_ours:
            given = (
                remote_command.output_dir or f"{remote_command.usual_parent_dir}/{plain_name(remote_command.name, 100)}"
            )
            results = given if given.startswith(("/", "~")) else str(_RESULTS / given)
            remote_command = remote_command.in_cluster(results)
        if upload and (path := remote_command.file):
            if (inside := os.path.relpath(Path(path).expanduser())).startswith(".."):
                raise ConfigError(f"{path} lies outside the current folder, which is what is uploaded. Move it here.")
            remote_command = remote_command.with_file(inside)
        environment: dict[str, Any] = {
            "env_vars": {"PYTHONUNBUFFERED": "1", "RAY_JOB_STOP_WAIT_TIME_S": str(_SECONDS_TO_END_RUNS)}
        }
        if upload:
            environment |= {"working_dir": ".", "excludes": _NOT_UPLOADED}
        with self._explained():
            self.id = self._client.submit_job(
                entrypoint=f"exec {shlex.join(remote_command.argv(python))}", runtime_env=environment
            )
        return results

    def follow(self, write: Callable[[str], None]) -> int:
        """Pass the job's output on until it ends, and return its exit code. A signal stops the job."""
        with StopRequest().listening() as stop:
            asyncio.run(self._stream(write, stop))
        with self._explained():
            info = self._client.get_job_info(self.id)
        if stop.signal_number:
            return 128 + stop.signal_number
        if info.driver_exit_code is None and info.status != "SUCCEEDED":
            raise IsaacTuneError(f"the job {self.id} is {str(info.status).lower()}: {info.message}")
        return shell_exit_code(info.driver_exit_code or 0)

    async def _stream(self, write: Callable[[str], None], stop: StopRequest) -> None:
        stopper = asyncio.create_task(self._stop_on_request(stop))
        shown, failures = 0, 0
        while failures < _MOST_FAILURES_IN_A_ROW:
            failures += 1
            seen = 0  # after a lost connection, the server starts from the top
            with contextlib.suppress(Exception):
                async for text in self._client.tail_job_logs(self.id):
                    write(text[max(0, shown - seen) :])
                    seen, failures = seen + len(text), 0
                    shown = max(shown, seen)
                if self._client.get_job_status(self.id).is_terminal():
                    write(self._client.get_job_logs(self.id)[shown:])
                    break
                failures = 0
            await asyncio.sleep(1)
        stopper.cancel()

    async def _stop_on_request(self, stop: StopRequest) -> None:
        while not stop.signal_number:
            await asyncio.sleep(0.2)
        with contextlib.suppress(Exception):
            self._client.stop_job(self.id)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            text = str(error).strip()
            if "auth" in (text + type(error).__name__).lower():
                fix = (
                    "Set RAY_AUTH_MODE=token, and put the cluster's token in RAY_AUTH_TOKEN or ~/.ray/auth_token. "
                    "For a cluster without one, set RAY_AUTH_MODE=disabled."
                )
            else:
                fix = (
                    "Give the dashboard's address, such as http://127.0.0.1:8265; reach a remote one through a tunnel."
                )
            raise IsaacTuneError(
                f"Ray's job server at {self.address}: {text.splitlines()[0] if text else error!r}\n{fix}"
            ) from None
