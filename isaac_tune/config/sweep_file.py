"""Reading a sweep from its YAML file."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from isaac_tune.config.sweep import Sweep, with_file
from isaac_tune.errors import ConfigError
from isaac_tune.inputs.fields import normalise_keys, with_spelling
from isaac_tune.inputs.yaml_file import read_yaml


def load_sweep(path: str | os.PathLike[str], /, **settings: Any) -> Sweep:
    """Read a YAML sweep file. `settings` beat the file's, as flags do. Raises `ConfigError`."""
    file = read_yaml(Path(path).expanduser())
    overrides = {key: value for key, value in normalise_keys(settings).items() if value is not None}
    if not isinstance(file.content, dict):
        raise file.locate(ConfigError("a sweep file holds `key: value` entries, starting with `command: ...`."))
    try:
        given = normalise_keys(file.content) | overrides
        return with_file(Sweep(**given | {"name": given.get("name") or file.path.stem}), file.path)
    except ConfigError as error:
        if error.where and error.where[0] in overrides:
            raise
        raise file.locate(with_spelling(error, file.content)) from None
