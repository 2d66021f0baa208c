"""A sweep's settings as its journal records them, and their meaning for readers that do not have the sweep file."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from isaac_tune.config.call import Call, build_call, sent_values
from isaac_tune.config.layout import SECTIONS, Layout, Sections
from isaac_tune.config.sweep import Sweep, starting_points_of, trainer_of
from isaac_tune.model import Params, RunPlan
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
        "env": sorted(name for name in sweep.env if f"${name}" != trainer.seed_entry),
        "seed_place": trainer.seed_place_beside_command,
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

    def call(self, params: Params, seed: int | None = None) -> Call:
        """Without the command. The seed is in it only if it goes into a variable or a file."""
        sections = self.sections(params)
        if seed is not None:
            self._put_seed(sections, seed)
        return build_call([], sections, self.style)

    def identity(self, plan: RunPlan, command: list[str]) -> str:
        """Equal for runs that the trainer cannot tell apart."""
        return replace(self.call(plan.params, plan.seed), argv=command).identity

    def with_seed_entry(self) -> Sections:
        """`declared`, for a sweep whose runs need their seed in a variable or a file too."""
        sections = copy.deepcopy(self.declared)
        self._put_seed(sections, {"int": [0, 2**31 - 1]})
        return sections

    def _put_seed(self, sections: Sections, seed: Any) -> None:
        if place := self._settings.get("seed_place"):
            group: Any = sections
            for name in place[:-1]:
                group = group.setdefault(name, {})
            group[place[-1]] = seed

    def _entry(self, spelling: Any) -> Any:
        if spelling == {"drawn": True}:
            return SampleFrom(lambda _values, _seed: {})
        if "profile" not in self._settings and isinstance(spelling, list):
            return Fixed(spelling)  # 0.1 searched nothing inside a list
        return spelling
