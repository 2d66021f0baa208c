"""The project as it was at one moment, kept in the sweep's `code/` folder."""

from __future__ import annotations

import contextlib
import dataclasses
import filecmp
import hashlib
import os
import secrets
import shutil
import stat
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from isaac_tune.masking import Secrets, masked
from isaac_tune.model import canonical
from isaac_tune.project.copying import DRAFT_PREFIX, close_to_others, copy_files, draft_folder
from isaac_tune.project.git import (
    WorkingTree,
    make_outer_stand_in,
    make_stand_in,
    read_working_tree,
    repository_of,
    uncommitted_diff,
    untracked_files,
)
from isaac_tune.project.import_hook import is_within
from isaac_tune.project.survey import Survey
from isaac_tune.store.files import drafting, read_json, write_json

MOST_NAMES = 50
_FILES = ".files"  # hidden, or pytest and the user's editor would find a second project
_RECORD = "snapshot.json"
_LINK = "link to "
_CHUNK_BYTES = 2**20
_FILES_IN_A_BATCH = 2000
_COPIES_AT_ONCE = 2
_LARGEST_TEXT_FILE = 2**20

Manifest = dict[str, str]
"""A hash of each file's contents, and each link's target, by its path from the project."""


@dataclass(frozen=True)
class Snapshot:
    folder: Path
    commit: str | None
    uncommitted: list[str]
    origins: dict[str, str]
    environments: list[str]
    left_out: list[str]
    """`origins`, `environments` and `left_out` are as in the `Survey` that the snapshot was taken from."""
    git_dirs: list[str]
    """The stand-ins for git, by their paths in `files`."""

    @property
    def id(self) -> str:
        return code_id_of(self.folder.name)

    @property
    def files(self) -> Path:
        """What a run's folder starts with: `work`, and `repository` if the project is a subfolder of one."""
        return self.folder / _FILES

    @property
    def work(self) -> Path:
        return self.files / "work"

    def manifest(self) -> Manifest:
        return read_manifest(self.folder.parent, self.id)

    def is_whole(self) -> bool:
        """A power cut may have emptied files, and a search and replace over the project may have reached them."""
        manifest = self.manifest()
        if not self.work.is_dir() or _id_of(canonical(manifest)) != self.id:
            return False
        hashes = {path: entry for path, entry in manifest.items() if not entry.startswith(_LINK)}
        return _hashes(str(self.work), hashes) == hashes

    def differences(self, survey: Survey, not_compared: Collection[str]) -> list[str]:
        """The paths that were edited, added or deleted since."""
        manifest = self.manifest()
        now = {*survey.files, *survey.links}
        differing = manifest.keys() ^ now
        for path in manifest.keys() & now:
            if path in survey.links:
                is_same = manifest[path] == _LINK + survey.links[path]
            else:
                is_same = is_same_file(f"{survey.project}/{path}", f"{self.work}/{path}")
            if not is_same:
                differing.add(path)
        differing |= set(survey.environments) - set(self.environments)
        for place in not_compared:
            differing = {path for path in differing if not is_within(path, place)}
        return sorted(differing)


def code_id_of(snapshot_name: str) -> str:
    return snapshot_name.partition("-")[0]


def read_manifest(code_folder: Path, code_id: str) -> Manifest:
    return read_json(code_folder / f"{code_id}.json") or {}


def open_snapshot(folder: Path) -> Snapshot | None:
    """None if it is gone."""
    record = read_json(folder / _RECORD)
    return Snapshot(folder, **record) if record else None


def snapshot_works(code_folder: Path) -> list[Path]:
    """The project's folder in each of a sweep's snapshots."""
    return list(code_folder.glob(f"*/{_FILES}/work"))


def take_snapshot(
    survey: Survey, code_folder: Path, sweep_file: str | None, sweep_secrets: Secrets, urls: Collection[str]
) -> Snapshot:
    """Raises `ConfigError` or `OSError`.

    The sweep file is no code, and is not even copied if it holds secrets. No trainer needs the `urls` of `notify`, so
    they are blanked in every file.
    """
    survey.require_within_limit()
    withheld = set()
    if sweep_file and sweep_secrets:
        withheld.add(sweep_file)
    copied = [path for path in survey.files if path not in withheld]
    project = Path(survey.project)
    with draft_folder(code_folder) as draft:
        work = draft / _FILES / "work"
        _make_folders_and_links(survey, work)
        with ThreadPoolExecutor(1) as background:
            stand_ins = background.submit(_make_stand_ins, survey, work, withheld)
            manifest = _copy_and_hash(project, copied, work)
        if urls:
            manifest |= _hashes(str(work), [path for path in manifest if _blank_out(urls, work / path)])
        manifest.pop(sweep_file or "", None)
        manifest |= {path: _LINK + target for path, target in survey.links.items()}
        tree, git_dirs = stand_ins.result()
        commit, uncommitted, diff = _describe_code(tree, project, manifest, sweep_file)
        close_to_others(work, survey.not_for_all)
        if not _can_all_reach(project, code_folder):
            close_to_others(work, ["."])

        manifest_text = canonical(manifest)
        # Two snapshots of equal contents may differ in their commit, and a node may still hold the older one.
        folder = code_folder / f"{_id_of(manifest_text)}-{secrets.token_hex(4)}"
        snapshot = Snapshot(
            folder, commit, uncommitted[:MOST_NAMES], survey.origins, survey.environments, survey.left_out, git_dirs
        )
        _write_for_owner(code_folder / f"{snapshot.id}.json", manifest_text)
        if uncommitted:
            _write_for_owner(code_folder / f"{snapshot.id}.diff", masked(os.fsdecode(diff), sweep_secrets))
        record = dataclasses.asdict(snapshot)
        del record["folder"]
        write_json(draft / _RECORD, record)
        draft.rename(folder)
    return snapshot


def snapshot_folders(code_folder: Path) -> list[Path]:
    """The folders of a sweep's snapshots, with the drafts that a kill left."""
    folders = []
    for folder in code_folder.glob("*"):
        if folder.name.startswith(DRAFT_PREFIX) or os.path.exists(folder / _RECORD):
            folders.append(folder)
    return folders


def discard_snapshots(code_folder: Path, kept_names: Collection[str] = ()) -> None:
    """Remove the snapshots' files. Their manifests and diffs stay."""
    for folder in snapshot_folders(code_folder):
        if folder.name not in kept_names:
            shutil.rmtree(folder, ignore_errors=True)


def is_same_file(first: str, second: str) -> bool:
    try:
        has_same_use = not (os.stat(first).st_mode ^ os.stat(second).st_mode) & stat.S_IXUSR
        return has_same_use and filecmp.cmp(first, second)
    except OSError:
        return False


def _make_folders_and_links(survey: Survey, work: Path) -> None:
    work.mkdir(parents=True)
    for path in survey.folders:
        if path != ".":
            os.mkdir(f"{work}/{path}")
    for path, target in survey.links.items():
        os.symlink(target, work / path)


def _copy_and_hash(project: Path, paths: Sequence[str], work: Path) -> Manifest:
    """The copies are hashed, since the user may save a file meanwhile. That is done while the next are copied."""
    batches = [paths[first : first + _FILES_IN_A_BATCH] for first in range(0, len(paths), _FILES_IN_A_BATCH)]
    manifest: Manifest = {}
    with ThreadPoolExecutor(_COPIES_AT_ONCE) as background:
        for batch, _ in zip(batches, background.map(partial(copy_files, project, target=work), batches), strict=True):
            manifest |= _hashes(str(work), batch)
    return manifest


def _blank_out(texts: Collection[str], copy: Path) -> bool:
    """Returns whether the copy held any of the texts. It keeps its size and time, and so passes for unchanged."""
    status = copy.stat()
    content = copy.read_bytes() if status.st_size <= _LARGEST_TEXT_FILE else b""
    found = [text for text in map(os.fsencode, texts) if text in content]
    for text in found:
        content = content.replace(text, b"*" * len(text))
    if found:
        copy.unlink()
        copy.write_bytes(content)
        copy.chmod(status.st_mode)
        os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
    return bool(found)


def _hashes(folder: str, paths: Iterable[str]) -> Manifest:
    """The hash of each file, as git computes it. A file that is gone is left out."""
    hashes = {}
    for path in paths:
        try:
            hashes[path] = _hash(f"{folder}/{path}")
        except OSError:
            continue
    return hashes


def _hash(path: str) -> str:
    """Reads without a file object, which would double the time for a small file."""
    file = os.open(path, os.O_RDONLY)
    try:
        size = os.fstat(file).st_size
        digest = hashlib.sha1(b"blob %d\0" % size, usedforsecurity=False)
        while size > 0 and (chunk := os.read(file, min(size, _CHUNK_BYTES))):
            digest.update(chunk)
            size -= len(chunk)
        return digest.hexdigest()
    finally:
        os.close(file)


def _id_of(manifest_text: str) -> str:
    return hashlib.sha256(manifest_text.encode()).hexdigest()[:12]


def _make_stand_ins(survey: Survey, work: Path, withheld: set[str]) -> tuple[WorkingTree | None, list[str]]:
    """Gives the repository that holds the project, and the paths of all stand-ins."""
    project = Path(survey.project)
    own_tree, git_dirs = None, []
    kept_links = [path for path, target in survey.links.items() if target == _link_text(project / path)]
    plain_files = survey.files.keys() - withheld - survey.followed
    copied = [*plain_files, *kept_links, *survey.repositories]
    for path in survey.repositories:
        if tree := read_working_tree(project / path):
            prefix = "" if path == "." else f"{path}/"
            hidden = _below(prefix, [*survey.environments, *survey.shared, *survey.followed])
            make_stand_in(tree, work / path, _below(prefix, copied), hidden)
            git_dirs.append(f"work/{prefix}.git")
            if path == ".":
                own_tree = tree

    top = repository_of(project)
    if top is None or top == project:
        return own_tree, git_dirs
    outer_tree = read_working_tree(top)
    if outer_tree:
        never_copied = {os.path.relpath(project / path, top) for path in withheld}
        make_outer_stand_in(outer_tree, work.parent / "repository", work, never_copied)
        git_dirs.append("repository/.git")
    return outer_tree, git_dirs


def _link_text(link: Path) -> str | None:
    with contextlib.suppress(OSError):
        return os.readlink(link)
    return None


def _below(prefix: str, paths: Iterable[str]) -> set[str]:
    return {path.removeprefix(prefix) for path in paths if path.startswith(prefix)}


def _describe_code(
    tree: WorkingTree | None, project: Path, manifest: Manifest, sweep_file: str | None
) -> tuple[str | None, list[str], bytes]:
    """The commit, the files that differ from it, and their diff."""
    if tree is None:
        return None, [], b""
    prefix = "" if tree.top == project else f"{project.relative_to(tree.top)}/"
    if not any(path.startswith(prefix) for path in tree.tracked):
        return None, [], b""  # the project only lies in someone's repository
    sweep_path = None if sweep_file is None else prefix + sweep_file
    changed = [path for path in tree.changed if path != sweep_path]
    new = [prefix + path for path in untracked_files(project) if path in manifest]
    uncommitted = sorted(os.path.relpath(tree.top / path, project) for path in [*changed, *new])
    return tree.commit, uncommitted, uncommitted_diff(tree.top, changed, new)


def _can_all_reach(project: Path, code_folder: Path) -> bool:
    """Whether each folder above the project is open to all, or stands in the way to the runs as well."""
    folders = set(project.parents) - set(code_folder.parents)
    return all(folder.stat().st_mode & stat.S_IXOTH for folder in folders)


def _write_for_owner(path: Path, text: str) -> None:
    """Only the owner may read the text, since it tells of files that others may not be allowed to read."""
    with drafting(path) as draft:
        draft.touch(mode=0o600)
        draft.write_bytes(os.fsencode(text))
