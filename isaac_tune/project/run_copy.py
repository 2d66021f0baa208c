"""A run's own copy of the snapshot, which is its working directory. In the end, only what the run wrote stays."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from isaac_tune.inputs.yaml_file import yaml_line
from isaac_tune.project import import_hook
from isaac_tune.project.copying import copy_tree
from isaac_tune.project.git import drop_missing_history
from isaac_tune.project.import_hook import Places, inode_of, is_within
from isaac_tune.store.files import read_json, write_json
from isaac_tune.store.paths import RunFolder

_PATH_IN_A_MESSAGE = re.compile(r"[^\s'\"`,:;()\[\]]+")


@dataclass(frozen=True)
class CopySource:
    """What a run's copy is made from. Paths that are text count from the project."""

    layers: Sequence[Path] = ()
    """The snapshot's files, and then the run's inputs. None of these folders ever changes."""
    evaluation_layers: Sequence[Path] = ()
    """What an evaluation gets on top of those."""
    origins: Mapping[str, str] = field(default_factory=dict)
    environments: Sequence[str] = ()
    shared: Sequence[str] = ()
    private: Sequence[str] = ()
    left_out: Sequence[str] = ()
    own: Sequence[str] = ()
    """The sweep's own folder."""
    git_dirs: Sequence[str] = ()
    known_packages: Path | None = None
    """The record of what the sweep's runs have imported from outside the project."""


def make_copy(source: CopySource, project: Path, run: RunFolder) -> None:
    """Raises `OSError`."""
    run.import_hook.parent.mkdir(parents=True, exist_ok=True)
    run.copying_mark.touch()
    for layer in source.layers[:1]:
        copy_tree(layer, run.root)
    run.work.mkdir(exist_ok=True)
    for path in source.private:  # it may have been listed after the snapshot was taken
        if path != "." and _remove(run.work, path) and os.path.isdir(project / path):
            (run.work / path).mkdir(parents=True)
    for layer in source.layers[1:]:
        copy_tree(layer, run.root)
    for path in source.shared:
        if not os.path.lexists(project / path):
            os.makedirs(project / path, exist_ok=True)
    for path in [*source.environments, *source.shared]:
        if _remove(run.work, path):
            (run.work / path).parent.mkdir(parents=True, exist_ok=True)
            (run.work / path).symlink_to(project / path)
    for path in source.git_dirs:
        drop_missing_history(run.root / path)
    if (run.work / "pyproject.toml").exists():
        run.uv_boundary.write_text('[project]\nname = "run"\nversion = "0"\n')

    call = f"install({str(run.imports)!a}, **{_place_settings(source, project, run)!a})\n"
    run.import_hook.write_bytes(Path(import_hook.__file__).read_bytes() + b"\n\n" + call.encode())
    write_json(run.copy_manifest, _list_contents(run))
    run.copying_mark.unlink()


def places_of(source: CopySource, project: Path, run: RunFolder) -> Places:
    return Places(**_place_settings(source, project, run))


def remove_copy(run: RunFolder) -> None:
    """Remove the unchanged files, the links but nothing behind them, and the folders that this leaves empty."""
    manifest = read_json(run.copy_manifest)
    if manifest:
        _remove_unchanged(str(run.work), manifest)
    elif run.copying_mark.exists() and not run.output.exists():  # no trainer ever ran in it
        shutil.rmtree(run.work, ignore_errors=True)
    with contextlib.suppress(OSError):
        _remove_unchanged(str(run.repository), (manifest or {}).get("repository", {}))
        run.repository.rmdir()
    with contextlib.suppress(OSError):
        run.uv_boundary.unlink()
    shutil.rmtree(run.copy_notes, ignore_errors=True)


def missing_input_advice(source: CopySource, project: Path, run: RunFolder, lines: Sequence[str]) -> list[str]:
    """For a run that crashed: a path in its last lines that the project has, and that its copy was not given."""
    for word in _PATH_IN_A_MESSAGE.findall("\n".join(reversed(lines))):
        path = os.path.relpath(os.path.join(run.work, word.rstrip(".")), run.work)
        is_left_out = any(is_within(path, folder) and folder != "." for folder in [*source.left_out, *source.private])
        if is_left_out and os.path.exists(project / path) and not os.path.exists(run.work / path):
            line = f"input_paths: {yaml_line([path])}"
            return [f"It looked for {path}, in a folder that runs get no copy of. If it reads that, add `{line}`."]
    return []


def _place_settings(source: CopySource, project: Path, run: RunFolder) -> dict[str, Any]:
    real_project = os.path.realpath(project)
    origins: dict[str, str] = {}
    inodes: list[int] = []
    if source.layers:
        origins = {**source.origins, real_project: "."}
        inodes = inode_of(real_project) or []
    return {
        "project": real_project,
        "work": os.path.realpath(run.work),
        "origins": origins,
        "not_copied": [*source.environments, *source.shared, *source.private, *source.left_out, *source.own],
        "inodes": inodes,
    }


def _remove(work: Path, path: str) -> bool:
    """Remove the path from the copy. Returns False, with nothing done, if the path leads out of the copy."""
    place = work / path
    if not is_within(os.path.realpath(place.parent), os.path.realpath(work)) or os.path.basename(path) == "..":
        return False
    if place.is_dir() and not place.is_symlink():
        shutil.rmtree(place)
    else:
        place.unlink(missing_ok=True)
    return True


def _list_contents(run: RunFolder) -> dict[str, Any]:
    manifest = _manifest_of(str(run.work))
    if run.repository.is_dir():
        manifest["repository"] = _manifest_of(str(run.repository))
    return manifest


def _manifest_of(top: str) -> dict[str, Any]:
    """Sizes and times are the copies' own, since a file system may keep less of a time than it is given."""
    folders, copies, links, git_dirs = [""], {}, {}, []
    for folder in folders:
        for entry in os.scandir(f"{top}/{folder}"):
            path = folder + entry.name
            if entry.is_symlink():
                links[path] = os.readlink(entry.path)
            elif not entry.is_dir():
                copies[path] = _signature(entry.stat())
            elif entry.name == ".git":
                git_dirs.append(path)
            else:
                folders.append(f"{path}/")
    return {"folders": folders[::-1], "copies": copies, "inner_links": links, "git_dirs": git_dirs}


def _signature(status: os.stat_result) -> list[int]:
    return [status.st_size, status.st_mtime_ns]


def _remove_unchanged(top: str, manifest: Mapping[str, Any]) -> None:
    @cache
    def is_own_folder(path: str) -> bool:
        """A trainer may have replaced a folder of the copy with a link to one of the user's."""
        is_above_own = not path or is_own_folder(os.path.dirname(path))
        return is_above_own and not os.path.islink(f"{top}/{path}".rstrip("/"))

    def own(key: str) -> Iterator[str]:
        return (path for path in manifest.get(key, ()) if is_own_folder(os.path.dirname(path)))

    for path in own("copies"):
        with contextlib.suppress(OSError):
            if _signature(os.lstat(f"{top}/{path}")) == manifest["copies"][path]:
                os.unlink(f"{top}/{path}")
    for path in own("inner_links"):
        with contextlib.suppress(OSError):
            if os.readlink(f"{top}/{path}") == manifest["inner_links"][path]:
                os.unlink(f"{top}/{path}")
    for path in own("git_dirs"):
        shutil.rmtree(f"{top}/{path}", ignore_errors=True)
    for path in own("folders"):
        shutil.rmtree(f"{top}/{path}__pycache__", ignore_errors=True)
        if path:
            with contextlib.suppress(OSError):
                os.rmdir(f"{top}/{path}")  # only if it is empty
