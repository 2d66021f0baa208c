"""The `evaluate` key: a command that is run on each checkpoint, and whose result is the score."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from isaac_tune.errors import ConfigError
from isaac_tune.inputs.fields import Command, Mode, PositiveSeconds, Section, Text, words_with_fields
from isaac_tune.model import RUN_DIR, canonical
from isaac_tune.sources.setting import ScalarsKey

_BENCHMARK_METRIC = "reward.mean"


class Evaluate(Section):
    command: Annotated[Command, BeforeValidator(words_with_fields)] | None = None
    """None for the benchmark that the trainer's profile has."""
    metric: Text
    mode: Annotated[Literal["max", "min"], Mode] | None = None
    """By default, the sweep's."""
    timeout: PositiveSeconds = 1800.0
    scalars: ScalarsKey | None = None
    """Where it logs. By default, TensorBoard and the trainer's source are both read."""

    @property
    def key(self) -> str:
        """It changes when the evaluations so far no longer count."""
        text = canonical(self.command)
        if self.scalars:
            text += canonical(self.scalars.model_dump(exclude_defaults=True))
        return hashlib.sha256(text.encode()).hexdigest()[:12]

    def _check(self) -> None:
        if self.scalars and self.scalars.source.startswith(RUN_DIR):
            raise ConfigError(
                f"scalars: {RUN_DIR} is the training's folder, which keeps the rows of earlier evaluations. Let the "
                "evaluation write into its working directory or {output_dir}, and give the file's name.",
                ("scalars",),
            )


def read_evaluate(value: Any) -> Any:
    if isinstance(value, Evaluate):
        return value
    if isinstance(value, str) and value.strip().lower() == "benchmark":
        value = {}
    if not isinstance(value, Mapping):
        raise ConfigError("write `benchmark`, or `{command: python evaluate.py, metric: success}`.")
    settings = {str(key): item for key, item in value.items()}
    if settings.get("command") in (None, "benchmark"):
        settings = {"metric": _BENCHMARK_METRIC} | settings | {"command": None}
    return Evaluate(**settings)
