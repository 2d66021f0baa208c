"""Bringing the sweep's snapshot to a node that shares no file system with the driver."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from isaac_tune.project.copying import draft_folder

_CHUNK_BYTES = 16 * 2**20


class _Archive:
    """An actor on the driver's node. It gives a folder as a tar stream."""

    def __init__(self, folder: Path) -> None:
        command = ["tar", "--create", "--sparse", "--format=posix", "--file=-", "--", *os.listdir(folder)]
        self._tar = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE)

    def read(self) -> bytes:
        assert self._tar.stdout
        chunk = self._tar.stdout.read(_CHUNK_BYTES)
        if not chunk and self._tar.wait():
            raise OSError("tar could not read all of it")
        return chunk


def fetch_missing(folders: Iterable[Path], driver_node: str) -> None:
    """Each is put at the path that it has on the driver's node, once for all runs here. Raises `OSError`."""
    for folder in folders:
        if folder.is_dir():
            continue
        place = NodeAffinitySchedulingStrategy(driver_node, soft=False)
        archive: Any = ray.remote(_Archive).options(num_cpus=0, scheduling_strategy=place).remote(folder)
        try:
            _unpack(archive, folder)
        except (RayError, OSError) as error:
            if not folder.is_dir():  # otherwise another worker of this node was quicker
                problem = str(error).strip().rpartition("\n")[2]
                raise OSError(f"cannot fetch {folder} from the driver's node: {problem}") from None
        finally:
            ray.kill(archive)


def _unpack(archive: Any, folder: Path) -> None:
    with draft_folder(folder.parent) as draft:
        command = ["tar", "--extract", "--no-same-owner", "--file=-"]
        with subprocess.Popen(command, cwd=draft, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as tar:
            assert tar.stdin
            while chunk := ray.get(archive.read.remote()):
                tar.stdin.write(chunk)
        if tar.returncode:
            raise OSError("tar could not unpack it. Is the disk full?")
        draft.rename(folder)
