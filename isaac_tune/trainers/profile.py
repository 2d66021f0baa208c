"""A trainer's profile: all that a sweep knows of it, as plain data. See docs/reference/profiles.md."""

from __future__ import annotations

import contextlib
import re
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from isaac_tune.arithmetic import Expression
from isaac_tune.errors import ConfigError
from isaac_tune.inputs.fields import Entries, OneOrMany, Section, Text, split_command, words_with_fields
from isaac_tune.inputs.yaml_file import yaml_line
from isaac_tune.sources.setting import TENSORBOARD, ScalarsKey
from isaac_tune.trainers.arguments import ArgumentStyle
from isaac_tune.trainers.field_types import Alternatives, Pattern, Texts
from isaac_tune.trainers.health import Health
from isaac_tune.trainers.records import Records
from isaac_tune.trainers.rewards import Rewards

ARGUMENT_FIELD = re.compile(r"\{([^{}]+)\}")


def _read_seed_arg(value: Any) -> str:
    text = "none" if value is False else str(value).strip()
    if not re.fullmatch(r"(?i:none)|--?\w[\w.-]*=?|\+{0,2}\w[\w.]*=", text):
        raise ConfigError(f"{value!r} is not a way to pass a seed. Use a flag (--seed), an override (seed=), or none.")
    return "none" if text.lower() == "none" else text


def _inner_path(text: str) -> str:
    if not text or text.startswith(("/", "~")) or ".." in text.split("/"):
        raise ConfigError(f"{text!r} is not in the run's working directory. Write a path like `out/model.pt`.")
    return text.removeprefix("./")


def _argument(word: str) -> str:
    for field in ARGUMENT_FIELD.findall(word):
        for alternative in field.split("|"):
            Expression(alternative)
    return word


def _words(value: Any) -> Any:
    if isinstance(value, str):
        return split_command(f"_ {value}")[1:]
    return words_with_fields(value)


def _dump_files(value: Any) -> Any:
    return {"": value} if isinstance(value, str) else value


_InnerPath = Annotated[Text, AfterValidator(_inner_path)]
_Arguments = Annotated[list[Annotated[Text, AfterValidator(_argument)]], BeforeValidator(_words)]
SeedArg = Annotated[str, BeforeValidator(_read_seed_arg)]


class AdaptiveRate(Section):
    """A schedule that overwrites the learning rate."""

    rate: Text
    switch: Text
    adaptive_values: list[Any] | None = None
    """The values of `switch` that turn it on. None if any but null does."""
    fix: Entries
    """The values that turn it off."""

    @property
    def fix_lines(self) -> list[str]:
        """For a sweep file. As choices of one, they leave the defaults run as the task ships."""
        return [f"{key}: {yaml_line({'choice': [value]})}" for key, value in self.fix.items()]

    def is_on(self, value: Any) -> bool:
        return value is not None if self.adaptive_values is None else value in self.adaptive_values


class CheckpointEdit(Section):
    """Values to set in the JSON member of a checkpoint's copy, where loading would bring back ones that mislead."""

    member: Text
    values: Entries


class Play(Section):
    """How the command that trained becomes one that plays a checkpoint."""

    replace: Pattern
    """What makes a word of the command the training program."""
    by: Text
    keep_flags: Texts = Field(default_factory=list)
    args: _Arguments
    if_checkpoint: dict[Pattern, _Arguments] = Field(default_factory=dict)
    """Further arguments for a checkpoint whose name matches."""


class LoadsOldRun(Section):
    """How a trainer is told to start from an old run that it looks for by itself."""

    when: Pattern
    """What its command then holds."""
    name_args: Texts = Field(default_factory=list)
    """The arguments that give a pattern for that run's name. It takes the last run that matches."""


class PythonConfig(Section):
    """How its configuration is written in Python."""

    name: Text = "self"
    places: dict[str, Text] = Field(default_factory=dict)
    """For each section that is a class, where its lines go."""
    dicts: Texts = Field(default_factory=list)
    """The attributes that are dicts. A term's `params` always is one."""


class PpoSetting(Section):
    key: Text
    usual: Any = None
    """Its value in most tasks. None if only some tasks have the key."""
    also: Texts = Field(default_factory=list)
    """Keys that get the same value."""
    replaced_by: Texts = Field(default_factory=list)
    """The keys of a later version. Where the task has them, `key` does nothing."""
    options: list[Any] | None = None
    """For a switch that is no boolean."""


class StartingSweep(Section):
    """What `isaac-tune init` writes."""

    task: Text = ""
    command: Text | None = None
    """None for one of Isaac Lab's libraries, whose command depends on the project."""
    runner_args: Texts = Field(default_factory=list)
    hydra_args: Texts = Field(default_factory=list)
    gpu_runner_args: Texts = Field(default_factory=list)
    cpu_runner_args: Texts = Field(default_factory=list)
    cpu_hydra_args: Texts = Field(default_factory=list)
    cpu_env: Texts = Field(default_factory=list)
    ppo: dict[str, PpoSetting] = Field(default_factory=dict)
    """The trainer's key for each of the settings that config/starting_sweep.py knows."""
    ppo_on_cpu: dict[str, PpoSetting] = Field(default_factory=dict)
    """Those whose usual value the task's own does not replace, because it is too large for a few environments."""
    ppo_in_isaac_lab_2: dict[str, PpoSetting] = Field(default_factory=dict)
    ppo_flag: Text | None = None
    """The one flag that takes them all, if there is such a flag."""
    weights_flag: Text | None = None
    """The one flag that takes all reward weights, if there is such a flag."""
    iterations_flag: Text | None = None
    """For a trainer whose length is given in rollouts."""
    iterations: Alternatives = Field(default_factory=list)
    """How many the task has."""

    @property
    def takes_flags(self) -> bool:
        """Whether the trainer's settings are flags. Isaac Lab's are overrides."""
        return self.command is not None


class Profile(Section):
    name: Text = "generic"
    recognised_by: Pattern | None = None
    """What its command holds."""
    log_path: Pattern | None = None
    """What the path of its event files holds."""

    arguments: ArgumentStyle = Field(default_factory=ArgumentStyle)
    seed_arg: SeedArg | None = None
    flag_keys: dict[str, Texts] = Field(default_factory=dict)
    """For a flag, the keys of the configuration that it sets, whatever an override says."""
    device_keys: Texts = Field(default_factory=list)
    """The arguments that together put a run on one GPU."""
    needed_flags: dict[str, Text] = Field(default_factory=dict)
    """Flags that a sweep should set, each with the warning for one that does not."""
    adaptive_rate: AdaptiveRate | None = None

    scalars: ScalarsKey = TENSORBOARD
    reward_tags: Texts = Field(default_factory=list)
    """The metric when none is given: the first of these that is logged."""
    progress_tags: Pattern | None = None
    """The tags whose step is training progress. None if only the metric's own step is known to be."""
    timing_tags: Pattern | None = None
    """The tags that measure the machine, and so differ between runs that train alike."""
    curriculum_tags: Pattern | None = None
    length: Alternatives = Field(default_factory=list)
    """The last step."""
    length_after_resume: Literal["additional", "total", "unknown"] = "unknown"
    """What the length counts in a run whose steps go on from a checkpoint's."""
    env_steps: Alternatives = Field(default_factory=list)
    """The environment steps in one step of progress."""
    first_silence: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0
    """The seconds that may pass between its first logged step and its second, while its pace is not known."""

    end_line: Pattern | None = None
    """What it prints when training is over."""
    end_line_is_proof: bool = False
    """Whether that is printed only after a full run, and not after an interrupt too."""
    may_fail_after_end: bool = False
    """Whether only extras such as a video follow that line, so that an exception in them costs the run nothing."""
    trains_once: bool = False
    """Whether no further phase can follow the last step."""
    short_exit_is_crash: bool = False
    """Whether it exits 0 when it is interrupted, and never stops early by itself."""

    checkpoints: Annotated[list[_InnerPath], OneOrMany] = Field(default_factory=list)
    """Patterns for a file or a folder. Among those of one step, the first pattern's counts."""
    policy: Pattern | None = None
    not_policy: Pattern | None = None
    """Where several files of one step match: what the name of the policy holds, and what those of the others do."""
    checkpoint_step: Alternatives = Field(default_factory=list)
    """The progress that a checkpoint holds, if that is not the `step` in its name."""
    checkpoint_member: Text | None = None
    """The last member that it writes into a checkpoint's zip or folder."""
    save_interval: Alternatives = Field(default_factory=list)
    """The progress between two checkpoints."""
    save_interval_key: Text | None = None

    resume_args: _Arguments = Field(default_factory=list)
    """They replace arguments of the same name. Braces hold `checkpoint`, or an expression as `length` does."""
    resume_drops: Texts = Field(default_factory=list)
    """Flags with a value that a continuation leaves out."""
    resume_folder: Text | None = None
    """For a trainer that takes no path: the checkpoint is put in a folder of this name, beside its run's."""
    resume_edit: CheckpointEdit | None = None
    steps_after_resume: Literal["go_on", "restart"] = "go_on"
    resume_distortion: Alternatives = Field(default_factory=list)
    """For how much progress the metric is wrong after a resume."""
    play: Play | None = None
    benchmark: Play | None = None
    """The command of `evaluate: benchmark`. It writes its results as JSON into `{output_dir}`."""
    reward_weights: Pattern | None = None
    """The keys that shape the reward. A benchmark leaves out the searched ones, so that all runs get one reward."""
    rewards: Rewards = Field(default_factory=Rewards)
    health: Health = Field(default_factory=Health)
    python: PythonConfig = Field(default_factory=PythonConfig)

    config_dump: Annotated[dict[str, _InnerPath], BeforeValidator(_dump_files)] = Field(default_factory=dict)
    """The files in which it records its configuration, by the key that each stands for."""
    config_printed: dict[str, Text] = Field(default_factory=dict)
    """The lines of its output below which it prints further parts, by the key that each stands for."""
    config_table: Text | None = None
    """The TensorBoard text in which it does, as a table of names and values."""
    writer_folder: Pattern | None = None
    """The name of a folder that holds only the events, inside the run's log folder."""
    records: Records = Field(default_factory=Records)

    output_dirs: Annotated[list[_InnerPath], OneOrMany] = Field(default_factory=list)
    """The folders of the project in which its old runs lie. The snapshot leaves them out."""
    loads_old_run: LoadsOldRun | None = None

    init: StartingSweep | None = None

    @cached_property
    def step_before_the_first(self) -> float:
        """-1 for a trainer that counts from 0, as its length shows: 150 iterations end at step 149."""
        for expression in map(Expression, self.length[:1]):
            with contextlib.suppress(ConfigError):
                return min(0.0, float(expression.evaluate(dict.fromkeys(expression.names, 0))))
        return 0.0

    def run_folder_of(self, source_file: Path) -> Path:
        folder = source_file.parent
        is_writer_folder = self.writer_folder and re.fullmatch(self.writer_folder, folder.name)
        return folder.parent if is_writer_folder else folder

    def shapes_reward(self, key: str) -> bool:
        return self.rewards.is_weight(key) or bool(self.reward_weights and re.search(self.reward_weights, key))

    @property
    def is_library(self) -> bool:
        """Whether it is of one trainer, and not of a family such as all of Isaac Lab's scripts."""
        return self.progress_tags is not None and self.init is not None
