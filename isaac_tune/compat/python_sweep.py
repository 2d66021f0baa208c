"""Python sweeps, with the defaults and flags of Isaac Lab's tuner."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ray import tune

from isaac_tune.api import conduct_sweep
from isaac_tune.cluster.connection import started_cluster
from isaac_tune.cluster.trainable import OLD_METRIC
from isaac_tune.compat.launcher import Launcher, choose_launcher
from isaac_tune.compat.loading import SweepModule
from isaac_tune.compat.tune_hooks import TuneHooks
from isaac_tune.compat.tune_space import TuneSpace
from isaac_tune.config.sweep import Sweep, note_file, resolved
from isaac_tune.errors import ConfigError
from isaac_tune.inputs.units import parse_count
from isaac_tune.report.live import LineDisplay, open_display
from isaac_tune.report.loggers.mlflow import MlflowLog
from isaac_tune.report.observers import Observer
from isaac_tune.report.result import SweepResult
from isaac_tune.space.entries import Fixed
from isaac_tune.store.journal import read_journal
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.state import SweepState
from isaac_tune.sweep.resume import resolved_for
from isaac_tune.sweep.session import Invocation, default_folder, seed_for
from isaac_tune.trainers.isaac_lab import FLAGS_GONE_IN_3, major_version
from isaac_tune.trainers.resolution import recognise

_OLD_NUM_SAMPLES = 100
_OLD_REPEATS = 3


class JobCfg:
    """The base of a Python sweep. `cfg` holds `runner_args`, with `--task` among them, and `hydra_args`."""

    def __init__(self, cfg: dict[str, Any]) -> None:
        for section in ("runner_args", "hydra_args"):
            if section not in cfg:
                raise ConfigError(f"the cfg has no {section!r}. Pass it through util.populate_isaac_ray_cfg_args.")
        self.cfg = cfg


@dataclass
class PythonSweep:
    sweep: Sweep
    folder: SweepFolder
    launcher: Launcher
    ray_address: str | None
    notes: list[str]
    stopper: Any = None
    reporter: Any = None

    def run(self, mlflow_uri: str | None, update_code: bool) -> SweepResult:
        with closing(LineDisplay(sys.stdout) if self.reporter else open_display()) as display:
            observers: list[Observer] = []
            if self.stopper or self.reporter:
                observers.append(TuneHooks(resolved(self.sweep), self.stopper, self.reporter, display))
            if mlflow_uri:
                tags = {"run_mode": self.launcher.run_mode, "cfg_class": self.sweep.name}
                observers.append(MlflowLog(mlflow_uri, f"IsaacRay-{self.sweep.name}-tune", tags, display))
            for note in self.notes:
                display.note(note)
            return conduct_sweep(
                self.sweep,
                self.folder,
                self.launcher.project_dir,
                self.ray_address,
                display,
                observers,
                Invocation(update_code),
            )


def load_python_sweep(args: argparse.Namespace) -> PythonSweep:
    """`args` has the flags of `isaac-tune run`."""
    folder, state, seed = _read_folder(args)
    module = SweepModule(Path(args.cfg_file).expanduser(), args.cfg_class, seed)
    try:
        loaded = _translate(module.cfg, args, folder, state, seed, module.frozen_at)
    except ConfigError as error:
        raise ConfigError(f"{args.cfg_file}: {error}") from None
    note_file(loaded.sweep, Path(args.cfg_file).expanduser())
    if args.stopper:
        loaded.stopper = module.build(args.stopper, "--stopper", tune.Stopper)
    if args.progress_reporter:
        loaded.reporter = module.build(args.progress_reporter, "--progress_reporter", tune.ProgressReporter)
    return loaded


def invoke_tuning_run(
    cfg: dict[str, Any],
    args: argparse.Namespace,
    progress_reporter: tune.ProgressReporter | None = None,
    stopper: tune.Stopper | None = None,
) -> SweepResult:
    """Run or resume the sweep `cfg`. `args` holds any of the flags of `isaac-tune run`, by their names."""
    loaded = _translate(cfg, args, *_read_folder(args))
    loaded.stopper, loaded.reporter = stopper, progress_reporter
    return loaded.run(vars(args).get("mlflow_uri"), bool(vars(args).get("update_code")))


def _read_folder(args: argparse.Namespace) -> tuple[SweepFolder, SweepState, int]:
    """The seed is needed before the file is loaded, because the file may sample as it loads."""
    given = vars(args).get
    folder = SweepFolder.at(given("output_dir") or default_folder(given("cfg_class") or "sweep"))
    state = read_journal(folder.journal)
    return folder, state, seed_for(state, None if given("seed") is None else parse_count(args.seed))


def _translate(
    cfg: Any, args: argparse.Namespace, folder: SweepFolder, state: SweepState, seed: int, frozen_at: Sequence[str] = ()
) -> PythonSweep:
    given = {name: value for name, value in vars(args).items() if value is not None}
    address = started_cluster() if given.get("ray_address", "auto") == "auto" else given["ray_address"]
    launcher = choose_launcher(given.get("python_cmd"), given.get("workflow"), given.get("run_mode"), bool(address))
    space = TuneSpace(cfg)
    notes = list(_drop_rejected_flags(space, launcher))
    if frozen_at:
        notes.append(
            f"warning: .sample() was called as the sweep was loaded, at {', '.join(frozen_at)}. Such a value is the "
            "same in every run. Leave .sample() out to search it."
        )
    if space.left_to_chance:
        notes.append(f"warning: the sampler cannot learn what is drawn by chance: {', '.join(space.left_to_chance)}.")
    settings = {name: value for name, value in given.items() if name in Sweep.model_fields}
    has_old_policy = str(settings.get("strategy")).lower() != "auto"
    if has_old_policy:
        settings = {"strategy": "grid" if space.is_grid else "tpe", "score": "last"} | settings
        notes.append(
            "hint: this sweep runs every configuration in full, as before. --strategy auto needs far less compute."
        )
    fixed_words = [
        str(word) for key, entry in space.sections["runner_args"].items() for word in (key, getattr(entry, "value", ""))
    ]
    profile = recognise([*launcher.command, *fixed_words])
    logs_old_metric = not profile.is_library or profile.reward_tags[0] == OLD_METRIC
    metric = OLD_METRIC if logs_old_metric else None
    has_own_end = settings["strategy"] == "grid" or "time_budget" in given
    defaults = {
        "name": given.get("cfg_class", "sweep"),
        "metric": metric,
        "seed_arg": "--seed",
        "data_freeze_threshold": given.get("process_response_timeout"),
        "num_samples": None if has_own_end else _OLD_NUM_SAMPLES,
    }
    keys = defaults | settings | space.sections | {"command": launcher.command, "seed": seed}
    sweep = Sweep(**keys)
    # Listed seeds take the place of the old repeats, except in a folder whose runs searched them.
    if has_old_policy and "repeat_run_count" not in settings and not resolved_for(sweep, state).seeds:
        sweep = Sweep(**keys, repeat_run_count=_OLD_REPEATS)
    return PythonSweep(sweep, folder, launcher, address, notes)


def _drop_rejected_flags(space: TuneSpace, launcher: Launcher) -> Iterator[str]:
    if major_version(launcher.command, launcher.project_dir) != 3:
        return
    flags = space.sections["runner_args"]
    for key, entry in list(flags.items()):
        for flag in FLAGS_GONE_IN_3:
            if key == flag or entry == Fixed(flag):
                del flags[key]
                yield f"warning: Isaac Lab 3.0 rejects {flag}, so it is left out."
