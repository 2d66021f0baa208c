"""Makes a trainer's Python import the run's copy of the project, wherever it would import the project itself.

Each run gets this file as its `sitecustomize`, with a call of `install` at the end. So it runs in the trainer's own
Python, which may be an old one, and uses nothing but the standard library.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # importing `typing` would slow the start of every Python
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from importlib.machinery import ModuleSpec
    from typing import Any

_CONFIG_SUFFIXES = (".yaml", ".yml", ".toml")


def is_within(path: str, folder: str) -> bool:
    """Both are normalised, and both absolute or both relative."""
    return folder in (path, ".") or path.startswith(folder.rstrip("/") + "/")


def fingerprint(path: str) -> str:
    """A checksum of a module's source, and for a package also of the configuration files beside it. Empty if gone."""
    import zlib

    folder, name = os.path.split(path)
    try:
        if not name.endswith(".py"):
            return str(os.path.getsize(path))  # a compiled one can have hundreds of megabytes
        names = [name]
        if name == "__init__.py":
            names += sorted(other for other in os.listdir(folder) if other.endswith(_CONFIG_SUFFIXES))
        checksum = 0
        for name in names:
            with open(os.path.join(folder, name), "rb") as file:
                checksum = zlib.crc32(file.read(), checksum)
    except OSError:
        return ""
    return format(checksum, "08x")


class Places:
    """`origins` gives the place in the copy for each real folder. The `not_copied` are paths from the project."""

    def __init__(
        self, project: str, work: str, origins: Mapping[str, str], not_copied: Sequence[str], inodes: Sequence[int]
    ) -> None:
        self.project, self.work = project, work
        self._origins, self._not_copied = origins, not_copied
        self._inode = list(inodes)
        """The project's device and inode, which a container keeps when it mounts the project elsewhere."""
        self._folders: dict[str, str | None] = {}

    def in_copy(self, path: str) -> str | None:
        """Where the run's copy has this path of the project. None for any other path."""
        relative = self._from_project(os.path.realpath(path))
        if relative is None or any(is_within(relative, place) for place in self._not_copied):
            return None
        return os.path.normpath(os.path.join(self.work, relative))

    def beside_project(self, path: str) -> str | None:
        """What a script means by a path that it built by going up from the copy."""
        path = os.path.realpath(path)
        is_just_above = is_within(path, os.path.dirname(os.path.dirname(self.work))) and not is_within(path, self.work)
        if is_just_above and (is_within(self.work, path) or not os.path.exists(path)):
            return os.path.normpath(os.path.join(self.project, os.path.relpath(path, self.work)))
        return None

    def _from_project(self, real: str) -> str | None:
        if real not in self._folders:
            self._folders[real] = self._look_up(real)
        return self._folders[real]

    def _look_up(self, real: str) -> str | None:
        parent, name = os.path.split(real)
        if real == os.path.dirname(self.work) or not name:
            return None
        if real in self._origins:
            return self._origins[real]
        if inode_of(real) == self._inode:
            return "."
        above = self._from_project(parent)
        return None if above is None else os.path.normpath(os.path.join(above, name))


def inode_of(path: str) -> list[int] | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return [status.st_dev, status.st_ino]


class _Redirector:
    """The first finder and the first path hook. It lets the others do the work, and corrects where they look."""

    def __init__(self, places: Places, log: int | None) -> None:
        self._places, self._log = places, log
        self._standard_library = os.path.dirname(os.__file__)
        self._folders: dict[str, str | None] = {}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec: ModuleSpec | None = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                return self._corrected(spec)
        return None

    def finder_for(self, entry: str) -> Any:
        """The path hook, for a folder that is put on the path later."""
        place = self._places.in_copy(entry) or self._places.beside_project(entry)
        for hook in sys.path_hooks if place else ():
            if hook != self.finder_for:
                try:
                    return hook(place or entry)
                except ImportError:
                    continue
        raise ImportError

    def _corrected(self, spec: ModuleSpec) -> ModuleSpec | None:
        if not spec.has_location or spec.origin is None:
            folders = list(spec.submodule_search_locations or ())  # of a namespace package
            if any(map(self._places.in_copy, folders)):
                spec.submodule_search_locations = [self._places.in_copy(folder) or folder for folder in folders]
            return spec
        folder, file = os.path.split(spec.origin)
        if folder not in self._folders:
            self._folders[folder] = self._places.in_copy(folder)
        copy = self._folders[folder]
        if copy is None:
            self._note(spec.name, spec.origin)
            return spec
        if not os.path.exists(os.path.join(copy, file)):
            raise ModuleNotFoundError(f"No module named {spec.name!r} in the sweep's snapshot", name=spec.name)
        from importlib.util import spec_from_file_location

        return spec_from_file_location(spec.name, os.path.join(copy, file))

    def _note(self, name: str, path: str) -> None:
        """Log the import, so that the sweep can tell when a package from outside the project changes."""
        is_standard = is_within(path, self._standard_library) and "-packages/" not in path
        if self._log is None or is_standard:
            return
        if is_within(path, self._places.work):
            path = os.path.realpath(path)  # an environment is a link
        if not is_within(path, self._places.work):
            try:  # noqa: SIM105
                os.write(self._log, os.fsencode(f"{name} {fingerprint(path)} {path}\n"))
            except OSError:
                pass


def _path_entry_in_copy(entry: str, places: Places) -> str:
    if not os.path.isabs(entry):
        return entry
    return places.in_copy(entry) or entry


def _redirect_editable_installs(places: Places) -> bool:
    """Setuptools' finder looks at the project first, and finds nothing once the user has renamed a folder."""
    found = False
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            mapping = getattr(module, "MAPPING", {})
            for package, path in list(mapping.items()):
                mapping[package] = places.in_copy(path) or path
                found |= mapping[package] != path
            for paths in getattr(module, "NAMESPACES", {}).values():
                paths[:] = [places.in_copy(path) or path for path in paths]
    return found


def _run_next_sitecustomize(own_folder: str) -> None:
    from importlib.machinery import PathFinder

    spec = PathFinder.find_spec("sitecustomize", [entry for entry in sys.path if entry != own_folder])
    if spec is not None and spec.loader is not None:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules["sitecustomize"])


def install(log_file: str, **settings: Any) -> None:
    """Redirect imports to the copy. As a script, only print whether this Python has any of the project installed."""
    for prefix in (sys.prefix, sys.base_prefix):  # even an environment that is newer than the snapshot stays in place
        relative = os.path.relpath(os.path.realpath(prefix), settings["project"])
        if relative != "." and not relative.startswith(".."):
            settings["not_copied"].append(relative)
    places = Places(**settings)
    path = [_path_entry_in_copy(entry, places) for entry in sys.path]
    has_editable_install = _redirect_editable_installs(places)
    if __name__ == "__main__":
        sys.stdout.write(str(has_editable_install or path != sys.path))
        return
    sys.path[:] = path
    for entry in list(sys.path_importer_cache):
        if entry not in path:
            del sys.path_importer_cache[entry]
    try:
        log = os.open(log_file, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
    except OSError:
        log = None
    redirector = _Redirector(places, log)
    sys.meta_path.insert(0, redirector)
    sys.path_hooks.insert(0, redirector.finder_for)
    _run_next_sitecustomize(os.path.dirname(__file__))
