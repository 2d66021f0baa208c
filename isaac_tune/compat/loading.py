"""Running a Python sweep file as Isaac Lab's tuner would, with its `tuner` and `util` being ours."""

from __future__ import annotations

import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import inspect
import os
import random
import sys
import sysconfig
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from isaac_tune.cluster import ray_internals
from isaac_tune.errors import ConfigError
from isaac_tune.text import did_you_mean

_SIGN_OF_THE_OLD = {"tuner": b"class JobCfg", "util": b"def populate_isaac_ray_cfg_args"}
_NOT_THE_USERS = (str(Path(__file__).parent.parent), *(sysconfig.get_path(name) for name in ("stdlib", "purelib")), "<")


class SweepModule:
    """A loaded Python sweep file. `frozen_at` lists the places that called `.sample()` while it was loaded."""

    def __init__(self, path: Path, class_name: str | None, seed: int) -> None:
        self._path = path
        self.frozen_at: list[str] = []
        if not path.is_file():
            raise ConfigError(f"cannot read {path}: no such file. Check the path.")
        # These folders stay on the path: a function of the file may import a sibling later.
        folders = dict.fromkeys([str(path.resolve().parent), os.getcwd(), *_folders_of_old_tuner(path)])
        sys.path[:0] = [folder for folder in folders if folder not in sys.path]
        if not any(isinstance(finder, _OldNames) for finder in sys.meta_path):
            sys.meta_path.insert(0, _OldNames())
        with seeded(seed), ray_internals.noting_samples(self._note_sample):
            with self._as_the_users_mistake():
                self._module = self._execute()
            self.cfg = getattr(self.build(class_name, "--cfg_class", object), "cfg", None)
        if not isinstance(self.cfg, dict):
            raise ConfigError(f"{path}: {class_name} has no `cfg` dict. Set self.cfg, as tuner.JobCfg does.")

    def build(self, name: str | None, flag: str, base: type) -> Any:
        classes = {}
        for key, value in vars(self._module).items():
            if inspect.isclass(value) and issubclass(value, base):
                classes[key] = value
        if name not in classes:
            kind = "class" if base is object else base.__name__
            problem = f"has no {kind} {name!r}" if name else f"needs {flag}"
            known = ", ".join(classes) or "none"
            hint = did_you_mean(name or "", classes) or f" It has: {known}."
            raise ConfigError(f"{self._path} {problem}.{hint}")
        with self._as_the_users_mistake():
            return classes[name]()

    def _execute(self) -> ModuleType:
        name = self._path.stem if self._path.stem not in (*sys.modules, *_SIGN_OF_THE_OLD) else "isaac_tune_sweep_file"
        loader = importlib.machinery.SourceFileLoader(name, str(self._path.resolve()))
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = loader.path
        loader.exec_module(module)
        return module

    @contextmanager
    def _as_the_users_mistake(self) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            raise ConfigError(
                f"{describe_failure(error)}\nThat came from loading {self._path}. Fix it there."
            ) from None

    def _note_sample(self) -> None:
        caller = traceback.extract_stack(limit=3)[0]  # above this method and the patched `.sample()`
        place = f"{os.path.relpath(caller.filename)}:{caller.lineno}"
        if not caller.filename.startswith(_NOT_THE_USERS) and place not in self.frozen_at:
            self.frozen_at.append(place)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the global generators, which `.sample()` and `sample_from` functions use, and restore them afterwards."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed % 2**32)
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


def describe_failure(error: BaseException) -> str:
    """An exception in the user's code, with its place there and without a traceback."""
    if isinstance(error, SyntaxError):
        return f"{error.filename}:{error.lineno}: {type(error).__name__}: {error.msg}"
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(_NOT_THE_USERS)
    ]
    place = f"{os.path.relpath(frames[-1].filename)}:{frames[-1].lineno}: " if frames else ""
    return f"{place}{type(error).__name__}: {error}"


class _OldNames(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Answers for the old `tuner` and `util`, whether or not they are still there. A user's own `util` stays theirs."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: Any = None
    ) -> importlib.machinery.ModuleSpec | None:
        package, _, module = name.rpartition(".")
        if module not in _SIGN_OF_THE_OLD or not (package == "" or package.endswith("reinforcement_learning.ray")):
            return None
        found = importlib.machinery.PathFinder.find_spec(name, path)
        if found and found.origin and _SIGN_OF_THE_OLD[module] not in Path(found.origin).read_bytes():
            return None
        return importlib.machinery.ModuleSpec(name, self)

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(f"isaac_tune.{module.__name__.rpartition('.')[2]}")


def _folders_of_old_tuner(sweep_file: Path) -> Iterator[str]:
    """Python put the old script's own folder on the path, so sweep files import from there."""
    for folder in (*sweep_file.resolve().parents, Path.cwd() / "scripts/reinforcement_learning/ray"):
        with suppress(OSError):
            if _SIGN_OF_THE_OLD["tuner"] in (folder / "tuner.py").read_bytes():
                yield str(folder)
