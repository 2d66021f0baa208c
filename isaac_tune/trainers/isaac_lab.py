"""Which generation of Isaac Lab a command runs, and what that one rejects."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from isaac_tune.trainers.profile import Profile

FLAGS_GONE_IN_3 = ("--headless", "--enable_cameras")


def major_version(command: Sequence[str], project_dir: Path) -> int | None:
    """None unless the command shows it. Nothing is run to find out."""
    names = [os.path.basename(word) for word in command]
    if "isaaclab" in names and {"train", "train_multigpu"} & set(names):
        return 3
    if "isaaclab.sh" in names:
        with contextlib.suppress(OSError, ValueError):
            checkout = (project_dir / command[names.index("isaaclab.sh")]).parent
            return int((checkout / "VERSION").read_text().partition(".")[0])
    elif names[0].startswith("python") and (python := shutil.which(command[0])):
        # Only 3.0 and later install under their release's number.
        for record in Path(python).parent.parent.glob("lib/python*/site-packages/isaaclab-*.dist-info"):
            if re.match(r"isaaclab-3\.", record.name):
                return 3
    return None


def is_isaac_lab_library(profile: Profile) -> bool:
    """Any other known trainer has a command of its own."""
    return profile.is_library and profile.init is not None and profile.init.command is None


def script_takes(profile: Profile, command: Sequence[str], project_dir: Path, flag: str) -> bool:
    """True unless the command's own script is at hand, and lacks the flag."""
    if not is_isaac_lab_library(profile):
        return True  # its script may only call a package, which defines the flags
    for script in (project_dir / word for word in command if word.endswith(".py")):
        with contextlib.suppress(OSError):
            return flag.encode() in script.read_bytes()
    return True


def find_training_command(library: str, version: int | None, project_dir: Path) -> tuple[int, str]:
    """The major version, unless it is given, and the command that trains in this project."""
    checkout_script = f"scripts/reinforcement_learning/{library}/train.py"
    own_script = f"scripts/{library}/train.py"
    has_checkout_script = (project_dir / checkout_script).is_file()
    has_own_script = (project_dir / own_script).is_file()
    has_script = has_checkout_script or has_own_script
    if version is None:
        version = major_version(["isaaclab.sh"], project_dir) or major_version(["python"], project_dir)
    if version is None or version < 2:
        version = 2 if has_script else 3
    if version > 2:
        is_uv_project = (project_dir / "uv.lock").is_file() and not shutil.which("isaaclab")
        launcher = "uv run isaaclab" if is_uv_project else "isaaclab"
        return 3, f"{launcher} train --rl_library {library}"
    script = checkout_script
    if has_own_script and not has_checkout_script:
        script = own_script
    is_external = has_script and not (project_dir / "isaaclab.sh").is_file()
    return 2, f"{'python' if is_external else './isaaclab.sh -p'} {script} --headless"


def may_be_version_2(profile: Profile, argv: Sequence[str], project_dir: Path) -> bool:
    """An external project's script does not show its version."""
    version = major_version(argv, project_dir)
    if version is not None:
        return version == 2
    is_isaac_lab = profile.name == "isaac_lab" or is_isaac_lab_library(profile)
    return is_isaac_lab and profile.arguments.overrides != "isaac_lab"
