"""A sweep's settings as its journal records them, and their meaning for readers that do not have the sweep file."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from isaac_tune.arithmetic import Expression
from isaac_tune.config.call import Call, build_call, sent_values
from isaac_tune.config.layout import SECTIONS, Layout, Sections
from isaac_tune.config.sweep import Sweep, starting_points_of, trainer_of
from isaac_tune.metrics.objective import Objective
from isaac_tune.model import Params
from isaac_tune.space.dimensions import Choice, Range
from isaac_tune.space.entries import Entry, Fixed, SampleFrom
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

    @property
    def fits_format_1(self) -> bool:
        """Whether 0.1 would read each entry, write it as we do, and score and rank the runs as we do."""
        is_usual_style = self.style.model_dump(exclude_defaults=True) in ({}, {"overrides": "isaac_lab"})
        places = [place for place in self.layout.places.values() if place[0] != "hydra_args"]
        has_usual_places = all(len(place) == 2 and place[0] in ("runner_args", "variables") for place in places)
        if isinstance(self._settings.get("compute_budget"), str):
            return False
        objective = Objective.of(self._settings)
        if not objective.window or any(self._settings.get(key) for key in ("evaluate", "require", "tasks", "variants")):
            return False
        return is_usual_style and has_usual_places and all(map(_is_in_format_1, self.layout.entries.values()))

    def _entry(self, spelling: Any) -> Any:
        if spelling == {"drawn": True}:
            return SampleFrom(lambda _values, _seed: {})
        if "profile" not in self._settings and isinstance(spelling, list):
            return Fixed(spelling)  # 0.1 searched nothing inside a list
        return spelling


def _is_in_format_1(entry: Entry) -> bool:
    if isinstance(entry, Choice):
        return entry.weights is None
    if isinstance(entry, Range):
        return entry.shape is None and entry.round_to is None
    return isinstance(entry, Fixed | Expression | SampleFrom)
