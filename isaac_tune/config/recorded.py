"""A sweep's settings as its journal records them, and their meaning for readers that do not have the sweep file."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from isaac_tune.config.call import Call, build_call, sent_values
from isaac_tune.config.layout import SECTIONS, Layout, Sections
from isaac_tune.config.sweep import Sweep, starting_points_of, trainer_of
from isaac_tune.model import Params
from isaac_tune.space.entries import Fixed, SampleFrom
from isaac_tune.space.space import Space
from isaac_tune.trainers.profile import Profile


def describe_sweep(sweep: Sweep) -> dict[str, Any]:
    """The settings for the journal. `notify` and fixed variables' values stay out of it: they may be secrets."""
    settings = {name: getattr(sweep, name) for name in Sweep.model_fields if name != "notify"}
    trainer = trainer_of(sweep)
    return {
        **settings,
        **trainer.layout.describe(without=trainer.seed_entry),
        "evaluate": sweep.evaluate and sweep.evaluate.model_dump(),
        "env": sorted(sweep.env),
        "starting_points": starting_points_of(sweep),
        "profile": trainer.profile.model_dump(exclude={"init"}, exclude_defaults=True),
    }


class RecordedSweep:
    """Its space has no constraints, and cannot draw what the user's own code drew."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._settings = settings
        self.style = Profile(arguments=settings.get("profile", {}).get("arguments")).arguments
        self.declared = {
            name: {key: self._entry(spelling) for key, spelling in settings.get(name, {}).items()} for name in SECTIONS
        }
        """Each section's entries, as `Sweep` takes them."""
        self.layout = Layout(
            self.declared | {"variants": settings.get("variants", {})}, nests_overrides=self.style.overrides == "python"
        )
        self.space = Space(self.layout.entries)

    @property
    def fixed_env_names(self) -> list[str]:
        """Their values are not recorded."""
        return [name for name in self._settings["env"] if name not in self._settings.get("searched_env", ())]

    def sections(self, params: Params) -> Sections:
        """The fixed and the searched values. What `params` lacks is left to the trainer's defaults."""
        return self.layout.arrange(sent_values(self.space.fixed, params, self.style))

    def call(self, params: Params) -> Call:
        """Without the command, and without a seed."""
        return build_call([], self.sections(params), self.style)

    def _entry(self, spelling: Any) -> Any:
        if spelling == {"drawn": True}:
            return SampleFrom(lambda _values, _seed: {})
        if "profile" not in self._settings and isinstance(spelling, list):
            return Fixed(spelling)  # 0.1 searched nothing inside a list
        return spelling
