"""Activating a binary Isaac Sim puts its own packages on PYTHONPATH. Trainers need them, and they would break us."""

from __future__ import annotations

import importlib.machinery
import os
import re
import sys
from collections.abc import Mapping

_STASH = "ISAAC_TUNE_TRAINER_PYTHONPATH"
_INSIDE_ISAAC_SIM = re.compile(
    r"/(_isaac_sim|isaac[-_]?sim([-_.][^/]*)?|pip_prebundle|python_packages|kit/(python|kernel|plugins))(/|$)"
)


def ignore_isaac_sim_paths() -> None:
    """Take Isaac Sim's folders off the path of this process and its children. Call before any third-party import."""
    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    theirs = [entry for entry in entries if _is_isaac_sims(entry)]
    if not theirs:
        return
    their_folders = set(map(os.path.abspath, theirs))
    own_path = [folder for folder in sys.path if folder not in their_folders]
    # Installed while Isaac Sim was active, pip took its NumPy for ours, and then we do need its packages.
    if importlib.machinery.PathFinder.find_spec("numpy", own_path) is None:
        return
    sys.path[:] = own_path
    os.environ[_STASH] = os.environ["PYTHONPATH"]
    os.environ["PYTHONPATH"] = os.pathsep.join(entry for entry in entries if entry not in theirs)


def with_isaac_sim_paths(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables with the PYTHONPATH that the user had, after whatever has been added to it since."""
    restored = dict(environment)
    if _STASH in restored:
        original = restored.pop(_STASH).split(os.pathsep)
        current = filter(None, restored.get("PYTHONPATH", "").split(os.pathsep))
        added = [entry for entry in current if entry not in original]
        restored["PYTHONPATH"] = os.pathsep.join([*added, *original])
    return restored


def _is_isaac_sims(entry: str) -> bool:
    if not entry or os.path.isdir(os.path.join(entry, "isaac_tune")):
        return False
    root = os.environ.get("ISAAC_PATH")
    if root and os.path.abspath(entry).startswith(os.path.abspath(root) + os.sep):
        return True
    return bool(_INSIDE_ISAAC_SIM.search(entry))
