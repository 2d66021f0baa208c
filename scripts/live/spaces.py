"""The spaces that the live benchmark searches, and the learner's names for their keys."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from isaac_tune.config.starting_sweep import Frame, ppo_sweep
from isaac_tune.inputs.yaml_file import read_yaml
from isaac_tune.model import Params
from isaac_tune.trainers.resolution import built_in
from live import learner

Sections = dict[str, dict[str, Any]]


def space_of_init(folder: Path) -> Sections:
    """What `isaac-tune init` writes for rsl_rl, less the keys that the learner lacks."""
    file = folder / "sweep.yaml"
    file.write_text(ppo_sweep(Frame.of(built_in("rsl_rl"), None, None, 3, False, folder)))
    written = read_yaml(file).content
    overrides = {key: entry for key, entry in written["hydra_args"].items() if learner_name(key) in learner.DEFAULTS}
    return {"variables": written["variables"], "hydra_args": overrides}


def learner_name(key: str) -> str:
    return key.rpartition(".")[2]


def for_learner(params: Params) -> Params:
    """A variable is no setting of the learner."""
    return {learner_name(key): value for key, value in params.items() if learner_name(key) in learner.DEFAULTS}
