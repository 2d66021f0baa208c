"""What a run really imported: that it came from the run's copy, and whether a package from outside has changed."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

import psutil

from isaac_tune.project.import_hook import fingerprint
from isaac_tune.store.files import read_json, write_json
from isaac_tune.store.paths import RunFolder

_ISOLATING_FLAG = re.compile(r"-[A-Za-z]*[IES][A-Za-z]*")
_PROBE_SECONDS = 20

_Modules = dict[str, list[str]]
"""Each module's fingerprint and path."""


def compare_packages(run: RunFolder, known_file: Path, may_add: bool) -> dict[str, str]:
    """The packages that differ from what the sweep's runs first imported, each with a hash of how it differs."""
    known: _Modules = read_json(known_file) or {}
    imported = _imported(run)
    changes: dict[str, list[str]] = {}
    for name, (seen, _) in sorted(imported.items()):
        if name in known and known[name][0] != seen:
            changes.setdefault(name.partition(".")[0], []).append(f"{name} {seen}")
    if may_add and imported.keys() - known.keys():
        with contextlib.suppress(OSError):
            write_json(known_file, imported | known)
    return {package: hashlib.sha256(str(lines).encode()).hexdigest()[:12] for package, lines in changes.items()}


def changed_packages(known_file: Path) -> list[str]:
    """The packages that the sweep's runs have imported, and that are different now. A missing file is no change."""
    known: _Modules = read_json(known_file) or {}
    changed = [name for name, (seen, path) in known.items() if fingerprint(path) not in ("", seen)]
    return sorted({name.partition(".")[0] for name in changed})


def live_import_problem(run: RunFolder, members: Iterable[psutil.Process]) -> str | None:
    """A message if the trainer's Python never loaded our hook, and has the project itself on its path."""
    if run.imports.exists():
        return None
    for member in members:
        with contextlib.suppress(psutil.Error, OSError, subprocess.TimeoutExpired):
            if os.path.basename(member.exe()).startswith("python") and _has_project_installed(member, run):
                return (
                    "the trainer imports your project itself, and not the sweep's snapshot of it, because its Python "
                    "does not get our PYTHONPATH. Start Python without -I, -E and -S. In a script, add to the "
                    "variable instead of replacing it: PYTHONPATH=$PYTHONPATH:..."
                )
    return None


def _has_project_installed(python: psutil.Process, run: RunFolder) -> bool:
    program, *arguments = python.cmdline() or [""]
    command = [program, *_isolating_flags(arguments), str(run.import_hook)]
    done = subprocess.run(command, cwd=python.cwd(), env=python.environ(), capture_output=True, timeout=_PROBE_SECONDS)
    return done.stdout.endswith(b"True")


def _isolating_flags(arguments: Sequence[str]) -> list[str]:
    flags = []
    for word in arguments:
        if not word.startswith("-") or word in ("-m", "-c"):
            break
        if _ISOLATING_FLAG.fullmatch(word):
            flags += [f"-{letter}" for letter in word if letter in "IES"]
    return flags


def _imported(run: RunFolder) -> _Modules:
    modules: _Modules = {}
    with contextlib.suppress(OSError):
        for line in os.fsdecode(run.imports.read_bytes()).split("\n")[:-1]:
            name, *details = line.split(" ", 2)
            if len(details) == 2 and details[0]:
                modules.setdefault(name, details)
    return modules
