"""The version of the project's code that each run starts with, kept in the sweep's `code/` folder."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

from isaac_tune.model import CodeVersion, canonical
from isaac_tune.project import file_kinds
from isaac_tune.project.git import git, repository_of
from isaac_tune.project.signatures import Signature, signature_of
from isaac_tune.store.files import read_json, write_json
from isaac_tune.store.paths import SweepFolder

_CODE_SUFFIXES = file_kinds.SOURCE_SUFFIXES + file_kinds.CONFIG_SUFFIXES + file_kinds.ROBOT_SUFFIXES
_SWEEP_FILE = re.compile(rb"^\W{0,2}(hydra_args|runner_args)\W?:", re.MULTILINE)
_MOST_FILES_WITHOUT_GIT = 25_000
_LARGEST_HASHED_FILE = 4 * 2**20
_MOST_NAMES = 50
_LARGEST_DIFF = 5 * 2**20

_Manifest = dict[str, str]
"""A hash of each file's contents, by its path from the project."""


class CodeVersions:
    """Under git, code is every tracked file and each untracked one with a code suffix; elsewhere, only the latter.

    Documents, output folders and sweep files are no code.
    """

    def __init__(
        self, project: Path, folder: SweepFolder, sweep_file: Path | None, secrets: Collection[str] = ()
    ) -> None:
        self._secrets = secrets
        self._project = Path(os.path.realpath(project))
        self._folder = folder
        self._top = repository_of(self._project)
        if self._top and not git(self._project, "ls-files", "-z"):  # it only lies in someone's repository
            self._top = None
        own_files = [sweep_file, "/proc/self/fd/1", "/proc/self/fd/2"]
        self._not_code = {self._relative(os.path.realpath(path)) for path in own_files if path}
        self._hashes: dict[str, tuple[Signature, str | None]] = {}
        self._is_code_by_name: dict[str, bool] = {}
        self._manifests: dict[str, _Manifest] = {}

    def current(self, previous: CodeVersion | None) -> CodeVersion:
        if self._top:
            commit, manifest, uncommitted = self._read_repository(self._top)
        else:
            commit, manifest, uncommitted = None, self._hashed(self._files_without_git()), []
        version_id = hashlib.sha256(canonical(manifest).encode()).hexdigest()[:12]
        if version_id not in self._manifests:
            self._manifests[version_id] = manifest
            self._store(version_id, manifest, uncommitted)
        changed = self._differences(previous.id, manifest) if previous and previous.id != version_id else []
        return CodeVersion(
            id=version_id, commit=commit, uncommitted=uncommitted[:_MOST_NAMES], changed=changed[:_MOST_NAMES]
        )

    def _read_repository(self, top: Path) -> tuple[str | None, _Manifest, list[str]]:
        prefix = "" if top == self._project else f"{self._relative(top)}/"
        own_prefix = f"{os.path.relpath(self._project, top)}/"

        def from_project(path: str) -> str:
            return path.removeprefix(own_prefix) if prefix and path.startswith(own_prefix) else prefix + path

        manifest = {}
        for line in _records(git(top, "ls-files", "--stage", "-z")):
            details, _, path = line.partition("\t")
            manifest[from_project(path)] = details.split()[1]

        dirty = []
        for line in _records(git(top, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")):
            path = from_project(line[3:])
            if path in manifest or line[0] == "D" or path.endswith(_CODE_SUFFIXES):
                dirty.append(path)
                manifest.pop(path, None)

        configs = [path for path in manifest if path.endswith((".yaml", ".yml"))]
        sweep_files = set(configs) - self._hashed(configs).keys()
        manifest = {path: blob for path, blob in manifest.items() if self._is_code(path) and path not in sweep_files}
        changes = self._hashed(dirty)
        deleted = [path for path in dirty if self._is_code(path) and not (self._project / path).exists()]
        commit = (git(top, "rev-parse", "--verify", "-q", "HEAD") or b"").decode().strip()
        return commit or None, manifest | changes, sorted([*changes, *deleted])

    def _files_without_git(self) -> Iterator[str]:
        def walk() -> Iterator[str]:
            for place, folders, files in os.walk(self._project):
                prefix = "" if place == str(self._project) else f"{self._relative(place)}/"
                names = {*folders, *files}
                if prefix and (file_kinds.is_installation(names) or file_kinds.is_sweep_folder(names)):
                    folders.clear()
                    continue
                folders[:] = sorted(name for name in folders if self._may_hold_code(prefix, name))
                yield from (prefix + name for name in sorted(files))

        return (path for path in islice(walk(), _MOST_FILES_WITHOUT_GIT) if path.endswith(_CODE_SUFFIXES))

    def _may_hold_code(self, prefix: str, name: str) -> bool:
        is_skipped = name.startswith(".") or name in (*file_kinds.CACHE_FOLDERS, *file_kinds.INSTALLATION_FOLDERS)
        return not is_skipped and self._is_code(f"{prefix}{name}/_")

    def _is_code(self, path: str) -> bool:
        if path not in self._is_code_by_name:
            is_output = path.partition("/")[0] in (*file_kinds.OUTPUT_FOLDERS, "sweeps", "wandb")
            is_other = file_kinds.DOCUMENT.search(path) or file_kinds.DATED.search(os.path.dirname(path))
            self._is_code_by_name[path] = not (is_output or is_other or path in self._not_code or self._is_ours(path))
        return self._is_code_by_name[path]

    def _is_ours(self, path: str) -> bool:
        folder, absolute = self._folder, os.path.normpath(f"{self._project}/{path}")
        if folder.root != self._project:
            return absolute.startswith(f"{folder.root}/")
        own = (folder.runs, folder.code, folder.tensorboard, folder.live, folder.heartbeat, folder.requests)
        return any(f"{absolute}/".startswith(f"{place}/") for place in own)

    def _hashed(self, paths: Collection[str] | Iterator[str]) -> _Manifest:
        hashes = {path: self._hash(path) for path in paths if self._is_code(path)}
        return {path: digest for path, digest in hashes.items() if digest}

    def _hash(self, path: str) -> str | None:
        """As git's own, so that committing a file changes nothing. None for a sweep file, or one that is gone."""
        if not (signature := signature_of(f"{self._project}/{path}")):
            return None
        try:
            if path not in self._hashes or self._hashes[path][0] != signature:
                self._hashes[path] = (signature, self._read_hash(self._project / path, signature))
        except OSError:
            return None
        return self._hashes[path][1]

    def _read_hash(self, file: Path, signature: Signature) -> str | None:
        if signature[0] > _LARGEST_HASHED_FILE or not file.is_file():
            return str(tuple(signature))
        content = file.read_bytes()
        if file.suffix in (".yaml", ".yml") and _SWEEP_FILE.search(content):
            return None
        return hashlib.sha1(b"blob %d\0%s" % (len(content), content), usedforsecurity=False).hexdigest()

    def _differences(self, earlier_id: str, manifest: _Manifest) -> list[str]:
        earlier = self._manifests.get(earlier_id) or read_json(self._folder.code / f"{earlier_id}.json") or {}
        paths = filter(self._is_code, earlier.keys() | manifest.keys())
        return sorted(path for path in paths if earlier.get(path) != manifest.get(path))

    def _store(self, version_id: str, manifest: _Manifest, uncommitted: list[str]) -> None:
        with contextlib.suppress(OSError):  # a full disk is the journal's to report
            self._folder.code.mkdir(exist_ok=True)
            write_json(self._folder.code / f"{version_id}.json", manifest)
            if uncommitted:
                (self._folder.code / f"{version_id}.diff").write_bytes(self._diff(uncommitted)[:_LARGEST_DIFF])

    def _diff(self, uncommitted: list[str]) -> bytes:
        names = ["--", *uncommitted[:1000]]
        plain = ["--literal-pathspecs", "diff", "--no-color", "--no-ext-diff"]
        parts = [git(self._project, *plain, "HEAD", *names)]
        untracked = _records(git(self._project, "--literal-pathspecs", "ls-files", "--others", "-z", *names))
        for path in untracked[:_MOST_NAMES]:
            parts.append(git(self._project, *plain, "--no-index", "--", os.devnull, path, good_codes=(0, 1)))
        diff = b"".join(filter(None, parts))
        for secret in self._secrets:
            diff = diff.replace(os.fsencode(secret), b"[secret]")
        return diff

    def _relative(self, path: str | Path) -> str:
        return os.path.relpath(path, self._project)


def _records(output: bytes | None) -> list[str]:
    return os.fsdecode(output or b"").split("\0")[:-1]
