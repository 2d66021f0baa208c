"""Reading a sweep from its YAML file."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from isaac_tune.config.foreign.conversion import Conversion
from isaac_tune.config.foreign.hydra_sweeper import sweeper_of
from isaac_tune.config.foreign.wandb import convert_wandb_sweep, is_wandb_sweep
from isaac_tune.config.sweep import Sweep, note_file
from isaac_tune.errors import ConfigError
from isaac_tune.inputs.fields import normalise_keys, with_spelling
from isaac_tune.inputs.yaml_file import read_yaml


def load_sweep(path: str | os.PathLike[str], /, **settings: Any) -> Sweep:
    """Read a YAML sweep file, ours or W&B's. `settings` beat the file's, as flags do. Raises `ConfigError`."""
    file = read_yaml(Path(path).expanduser())
    overrides = {key: value for key, value in normalise_keys(settings).items() if value is not None}
    if not isinstance(file.content, dict):
        raise file.locate(ConfigError("a sweep file holds `key: value` entries, starting with `command: ...`."))
    conversion = Conversion(file.content)
    try:
        if sweeper_of(file.content) and "command" not in file.content:
            raise ConfigError("this is for a Hydra sweeper. Convert it with `isaac-tune init --from FILE`.")
        if is_wandb_sweep(file.content):
            conversion = convert_wandb_sweep(file.content, Sweep.model_fields)
            if "trainer" in overrides:  # the file still decides how values are written
                overrides["trainer"] = conversion.settings["trainer"] | {"extends": overrides["trainer"]}
        given = normalise_keys(conversion.settings) | overrides
        given["trainer"] = _beside(file.path, given.get("trainer"))
        sweep = Sweep(**given | {"name": given.get("name") or file.path.stem})
    except ConfigError as error:
        if error.where and error.where[0] in overrides:
            raise
        raise file.locate(conversion.in_file(with_spelling(error, conversion.settings))) from None
    note_file(sweep, file.path, conversion.notes)
    return sweep


def _beside(sweep_file: Path, trainer: Any) -> Any:
    """A profile that is not in the current folder may lie beside the sweep file."""
    if isinstance(trainer, dict):
        profile = dict(trainer)
        if "extends" in profile:
            profile["extends"] = _beside(sweep_file, profile["extends"])
        return profile
    if not isinstance(trainer, str) or not trainer.endswith((".yaml", ".yml", ".json")) or os.path.isfile(trainer):
        return trainer
    neighbour = os.path.join(sweep_file.parent, trainer)
    return os.path.abspath(neighbour) if os.path.isfile(neighbour) else trainer
