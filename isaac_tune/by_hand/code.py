"""The code that a run trained, as far as its trainer has recorded it."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from isaac_tune.project.git import git

_COMMIT = re.compile(rb"\A--- git commit ---\s+([0-9a-f]{7,64})")
_PATCH_START = re.compile(rb"^diff --git ", re.MULTILINE)
_BLOBS = re.compile(rb"^index [0-9a-f]+\.\.([0-9a-f]+).*$", re.MULTILINE)


class Edit(NamedTuple):
    """An uncommitted change of one file."""

    checksum: str
    blob: str | None
    """The start of git's hash of the edited file."""


@dataclass(frozen=True)
class Repository:
    commit: str | None
    edits: Mapping[str, Edit]


@dataclass(frozen=True)
class RecordedCode:
    repositories: tuple[Repository, ...] = ()

    @property
    def id(self) -> str | None:
        """Equal for equal records. None if there is none."""
        if not self.repositories:
            return None
        text = repr((self._commits, sorted(self._edits.items())))
        return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]

    def differences(self, other: RecordedCode) -> list[str]:
        if bool(self.repositories) != bool(other.repositories):
            return ["a git record" if self.repositories else "no git record"]
        found = [f"commit {commit[:8]}" for commit in self._commits if commit not in other._commits]
        ours, theirs = self._edits, other._edits
        for path in sorted(ours.keys() | theirs.keys()):
            if path not in ours and not found:
                found.append(f"no edit of {path}")
            elif path in ours and ours[path] != theirs.get(path):
                found.append(f"edited {path}")
        return found

    @property
    def _commits(self) -> list[str]:
        return sorted(filter(None, [each.commit for each in self.repositories]))

    @property
    def _edits(self) -> dict[str, str]:
        return {path: edit.checksum for each in self.repositories for path, edit in each.edits.items()}


def read_code(folder: Path, pattern: str | None) -> RecordedCode:
    repositories = []
    for path in sorted(folder.glob(pattern)) if pattern else ():
        with contextlib.suppress(OSError):
            repositories.append(_repository(path.read_bytes()))
    return RecordedCode(tuple(repositories))


def _repository(record: bytes) -> Repository:
    edits = {}
    for patch in _PATCH_START.split(record)[1:]:
        header, _, body = patch.partition(b"\n")
        blobs = _BLOBS.search(body)
        checksum = hashlib.sha256(_BLOBS.sub(b"", body).rstrip()).hexdigest()  # the hashes' length varies
        edits[_path_in(os.fsdecode(header).strip())] = Edit(checksum, blobs[1].decode() if blobs else None)
    commit = _COMMIT.match(record)
    return Repository(commit[1].decode() if commit else None, edits)


def _path_in(header: str) -> str:
    """The header names the file twice, each time after a prefix that the user's git may set or leave out."""
    twice = re.fullmatch(r"(.+) \1", header) or re.fullmatch(r'"?[^/]+/(.+)"? "?[^/]+/\1"?', header)
    return twice[1] if twice else header


class ProjectCode:
    """Tells which of a snapshot's files a run that was started by hand may have had in another state."""

    def __init__(self, project: Path, blobs: Mapping[str, str], taken: float) -> None:
        """`blobs` has git's hash of each file of the snapshot, which is no older than `taken`."""
        self._project = project
        self._blobs = {path: blob for path, blob in blobs.items() if not path.endswith((".html", ".md"))}
        self._taken = taken
        self._changed_at = {path: _last_change(project / path) for path in self._blobs}
        self._prefix = os.fsdecode(git(project, "rev-parse", "--show-prefix") or b"").rstrip("\n")
        self._commits: dict[str, dict[str, str]] = {}

    def files_that_may_differ(self, code: RecordedCode, started: float) -> list[str]:
        """A file is the same if the run's record shows that. Without a record, it must be untouched since."""
        recorded = self._recorded_blobs(code)
        existed = [path for path, blob in recorded.items() if blob.strip("0")]  # git gives a deleted file zeros
        differing = [path for path in existed if not os.path.lexists(self._project / path)]
        for path, blob in self._blobs.items():
            if path in recorded and not blob.startswith("link"):
                is_same = blob.startswith(recorded[path])
            else:
                is_same = self._changed_at[path] < min(started, self._taken)
            if not is_same:
                differing.append(path)
        return differing

    def _recorded_blobs(self, code: RecordedCode) -> dict[str, str]:
        for repository in code.repositories:
            if repository.commit and (blobs := dict(self._blobs_of_commit(repository.commit))):
                for path, edit in repository.edits.items():
                    if path.startswith(self._prefix):
                        blobs[path.removeprefix(self._prefix)] = edit.blob or "unknown"
                return blobs
        return {}

    def _blobs_of_commit(self, commit: str) -> dict[str, str]:
        """Empty for a commit of another repository."""
        if commit not in self._commits:
            self._commits[commit] = {}
            for entry in os.fsdecode(git(self._project, "ls-tree", "-r", "-z", commit) or b"").split("\0")[:-1]:
                details, _, path = entry.partition("\t")
                self._commits[commit][path] = details.split()[2]
        return self._commits[commit]


def _last_change(path: Path) -> float:
    """Unlike the time of modification, this one moves when an old file is copied or moved into place."""
    try:
        return path.lstat().st_ctime
    except OSError:
        return float("inf")
