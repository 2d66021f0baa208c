"""What a run's trainer is, and the configuration that it records of itself."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from isaac_tune.model import RunResult
from isaac_tune.run.extent import Declared
from isaac_tune.run.resume_point import ResumePoint
from isaac_tune.run.spec import RunSpec
from isaac_tune.sources.files import open_source, source_files_under
from isaac_tune.store.paths import RunFolder
from isaac_tune.trainers.printed_config import printed_blocks
from isaac_tune.trainers.profile import Profile
from isaac_tune.trainers.records import setup_id
from isaac_tune.trainers.resolution import TrainerProfiles
from isaac_tune.trainers.trainer_config import TrainerConfig

_LARGEST_DUMP = 5_000_000
_TABLE_ROW = re.compile(r"^\|(\w[\w.]*)\|(.*)\|$", re.MULTILINE)


class _DumpLoader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Reads Python's tags, such as `!!python/tuple`, as plain data."""


def _plain_data(loader: yaml.SafeLoader, suffix: str, node: yaml.Node) -> Any:
    if isinstance(node, yaml.SequenceNode) and suffix.endswith("OrderedDict"):
        return dict(*loader.construct_sequence(node, deep=True))
    if isinstance(node, yaml.SequenceNode):
        return loader.construct_sequence(node, deep=True)
    if isinstance(node, yaml.MappingNode):
        return loader.construct_mapping(node, deep=True)
    return node.value or suffix.partition("python/name:")[2]


_DumpLoader.add_multi_constructor("", _plain_data)
# YAML 1.1 takes 5e-4 for text, and rl_games' configurations carry it so.
_DumpLoader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?\d+[eE][-+]?\d+$"), list("-+0123456789"))


@dataclass(frozen=True)
class Dump:
    tree: dict[str, Any] = field(default_factory=dict)
    log_dir: Path | None = None
    """Set if the dump lies beside the event files."""


def find_dump(profile: Profile, source_file: Path, work: Path | None, since: float) -> Dump:
    if profile.config_table:
        rows = _TABLE_ROW.findall(open_source(source_file, profile.scalars).first_text(profile.config_table) or "")
        return Dump({name: _load(text) for name, text in rows[1:]})
    for folder in source_file.parents[:2]:  # some libraries write their events one level below it
        if any(next(folder.glob(pattern), None) for pattern in list(profile.config_dump.values())[:1]):
            printed = _printed(profile, work, since=0) if work else {}
            return Dump(read_dump_in(profile.config_dump, folder) | printed, folder)
    return dump_under(profile, work, since) if work else Dump()


def dump_under(profile: Profile, work: Path, since: float) -> Dump:
    """`since` leaves out the dumps of the user's own earlier runs, which the working directory may hold too."""
    return Dump(read_dump_in(profile.config_dump, work, "**/", since) | _printed(profile, work, since))


def dump_of_ended_run(trainer: TrainerProfiles, folder: RunFolder, result: RunResult) -> tuple[Profile, dict[str, Any]]:
    """The profile that the run's logs point to, and the run's dumped configuration."""
    if result.log_dir is None:
        return trainer.profile, {}
    source_files = sorted(source_files_under(folder.root / result.log_dir, scalars=trainer.profile.scalars))
    if not source_files:
        return trainer.profile, {}
    profile = trainer.by_log_path(str(source_files[0]))
    return profile, find_dump(profile, source_files[0], folder.work, result.started or 0.0).tree


class RunSetup:
    """What is known of a run's trainer: at first from its command, and from its first scalar on also from its dump."""

    def __init__(self, spec: RunSpec, started: float, resume_point: ResumePoint | None) -> None:
        self.profile = spec.trainer.named(resume_point.profile) if resume_point else spec.trainer.profile
        self.config = TrainerConfig(spec.arguments, values=spec.values)
        self.log_dir: Path | None = None
        self.settings: dict[str, Any] = {}
        self.id: str | None = None
        self.env_steps_per_step = 1
        self.declared: Declared | None = None
        if resume_point and resume_point.length is not None:
            self.declared = Declared(resume_point.length, "total")
        self._spec = spec
        self._started = started
        self._is_continuation = resume_point is not None

    def read_dump(self, first_file: Path) -> None:
        """`first_file` holds the run's first scalar."""
        spec = self._spec
        dump = find_dump(self.profile, first_file, spec.folder.work, self._started)
        if dump.log_dir and not self._is_continuation:
            self.profile = spec.trainer.by_log_path(str(first_file))
        self.log_dir = dump.log_dir or self.profile.run_folder_of(first_file)
        if self.log_dir == spec.folder.root:  # which also holds its evaluation
            self.log_dir = spec.folder.work
        self.take_dump(dump.tree, self.log_dir)

    def take_dump(self, tree: Mapping[str, Any], log_dir: Path) -> None:
        self.config = TrainerConfig(self._spec.arguments, tree, self._spec.values)
        self.settings = self.profile.records.settings(tree, self._places(log_dir))
        self.id = setup_id(self.settings, self._spec.searched_keys)
        self.env_steps_per_step = self.config.evaluate(self.profile.env_steps) or 1
        if not self._is_continuation:
            end = self.config.evaluate(self.profile.length)
            self.declared = None if end is None else Declared(end, self.profile.length_after_resume)

    def _places(self, log_dir: Path) -> list[Path]:
        """The project is what holds the folder of the old runs, such as `logs`."""
        recorded = [self.config.look_up(key) for key in self.profile.records.folder]
        folders = [log_dir, *(Path(each) for each in recorded if isinstance(each, str))]
        above = [parent for folder in folders for parent in folder.parents]
        projects = [parent.parent for parent in above if parent.name in self.profile.output_dirs]
        return [*folders, *projects, self._spec.folder.work, self._spec.project_dir]

    @property
    def steps_of_each_env(self) -> float | None:
        """In the whole run. A curriculum counts these."""
        if self.declared is None or not self.progress_in(1):
            return None
        return (self.declared.end - self.profile.step_before_the_first) / self.progress_in(1)

    def progress_in(self, steps_of_each_env: float) -> float:
        """0 if it is not known."""
        environments = self.config.number(["env.scene.num_envs"]) if self.profile.env_steps else None
        return steps_of_each_env * (environments or 0) / self.env_steps_per_step


def read_dump_in(patterns: Mapping[str, str], folder: Path, prefix: str = "", since: float = 0) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for section, pattern in patterns.items():
        with contextlib.suppress(OSError, ValueError):
            path = max(folder.glob(prefix + pattern), key=lambda path: path.stat().st_mtime)
            status = path.stat()
            if status.st_mtime < since or status.st_size > _LARGEST_DUMP:
                continue
            content = _load(path.read_bytes())
            if isinstance(content, dict):
                tree |= {section: content} if section else content
    return tree


def _printed(profile: Profile, work: Path, since: float) -> dict[str, Any]:
    blocks = printed_blocks(profile.config_printed, RunFolder(work.parent).output, since)
    sections = {key: _load(block) for key, block in blocks.items()}
    return {key: section for key, section in sections.items() if isinstance(section, dict)}


def _load(text: str | bytes) -> Any:
    try:
        return None if text == "None" else yaml.load(text, _DumpLoader)
    except (ValueError, TypeError, yaml.YAMLError, RecursionError):
        return None
