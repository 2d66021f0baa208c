"""What comes of reading another tool's sweep file."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from isaac_tune.errors import ConfigError
from isaac_tune.inputs.yaml_file import KeyPath


@dataclass
class Conversion:
    settings: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """What we do differently, or ignore."""
    origins: dict[KeyPath, KeyPath] = field(default_factory=dict)
    """For a place in the settings, its place in the file."""

    def in_file(self, error: ConfigError) -> ConfigError:
        places = (error.where[:length] for length in range(len(error.where), 0, -1))
        return ConfigError(str(error), next((self.origins[at] for at in places if at in self.origins), error.where))
