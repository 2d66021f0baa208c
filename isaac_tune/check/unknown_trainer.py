"""For a trainer without a full profile: what was found, what is missing and what that costs, and the lines to add."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from isaac_tune.arithmetic import plain_name
from isaac_tune.check.overrides import CheckMessage
from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.inputs.yaml_file import yaml_line
from isaac_tune.model import Outcome, Params, RunResult
from isaac_tune.run.curve_reader import CurveReader
from isaac_tune.trainers.checkpoints import files_of
from isaac_tune.trainers.resolution import built_in

_SEED_FLAG = re.compile(r"""["'](--[\w.-]*seed)["']""")
_NAMES_A_LENGTH = re.compile(r"(steps|iter\w*|epochs|frames|updates)$")
_NAMES_A_TOTAL = re.compile(r"total|max|^(n_|num_)?(timesteps|iter\w*|steps)$")
_NO_CHECKPOINT = re.compile(r"tfevents|\.(ya?ml|jsonl?|txt|log|[ct]sv|wandb|mp4|gif|png|diff|py|pyc)$")


def describe_trainer(
    sweep: ResolvedSweep, reader: CurveReader, result: RunResult, work: Path, project_dir: Path
) -> Iterator[CheckMessage]:
    lines = {}
    if sweep.seed_key:
        yield CheckMessage("ok", f"It gets its seed as {sweep.seed_key}.")
    elif sweep.profile.seed_arg != "none":
        yield CheckMessage("note", "No seed, so no race and no confirmation: the winner's score may be luck.")
        lines["seed_arg"] = _seed_guess(sweep, project_dir)

    if result.length is not None:
        yield CheckMessage("ok", f"It will end at step {result.length:,.0f}.")
    elif sweep.profile.length != built_in("generic").length:
        yield CheckMessage("warning", f"`length` has no value for this run, or is below step {result.last_step}.")
    else:
        yield CheckMessage(
            "note",
            "No length, so no run is stopped early until three have completed, and a hang at exit costs the whole "
            "freeze limit.",
        )
        lines["length"] = _length_guess(reader, result)

    if result.checkpoint:
        yield CheckMessage("ok", f"Its checkpoint is found: {result.checkpoint.removeprefix('work/')}.")
    elif sweep.profile.checkpoints == built_in("generic").checkpoints or result.outcome is Outcome.COMPLETED:
        yet = "" if result.outcome is Outcome.COMPLETED else " so far"
        yield CheckMessage("note", f"No checkpoint{yet}. Without one, the result names none, and none is deleted.")
        lines["checkpoints"] = _checkpoint_guess(work)

    if lines:
        block = "".join(f"\n  {key}: {value}" for key, value in lines.items())
        yield CheckMessage("note", f"To describe it, add this to the sweep, and correct the guesses:\ntrainer:{block}")


def doubtful_spellings(sweep: ResolvedSweep, params: Params) -> Iterator[CheckMessage]:
    """For a trainer that did not start: the values that it may want written in another way."""
    if "arguments" in sweep.profile.model_fields_set:
        return
    values = sweep.space.fixed | params
    flags = [key for key in sweep.keys("runner_args") if key.startswith("-")]
    list_flags = [flag for flag in flags if isinstance(values.get(flag), list)]
    if list_flags:
        yield CheckMessage(
            "note",
            f"{list_flags[0]} gets its list as several words. If the trainer wants one word, set "
            "`trainer: {arguments: {lists: python}}` for [1, 2], or `tuples` for (1, 2), or `commas` for 1,2.",
        )
    true_flags = [flag for flag in flags if values.get(flag) is True]
    if true_flags:
        flag = true_flags[0]
        yield CheckMessage(
            "note",
            f"true is sent as {flag} alone. If the trainer wants `{flag} True`, set "
            "`trainer: {arguments: {booleans: words}}`.",
        )


def _seed_guess(sweep: ResolvedSweep, project_dir: Path) -> str:
    for key in sweep.layout.places:
        if plain_name(key).endswith("seed"):
            return key if key.startswith("-") else f"{key}="
    for script in (project_dir / word for word in sweep.arguments({}).words if word.endswith(".py")):
        with contextlib.suppress(OSError):
            if found := _SEED_FLAG.search(script.read_text(errors="replace")):
                return found[1]
    return "seed=  # or a flag, such as --seed" if sweep.keys("hydra_args") else "--seed"


def _length_guess(reader: CurveReader, result: RunResult) -> str:
    names = [name for name in map(plain_name, reader.setup.config.arguments.keys) if _NAMES_A_LENGTH.search(name)]
    names.sort(key=lambda name: not _NAMES_A_TOTAL.search(name))
    offset = " - 1" if reader.extent.position.first == 0 else ""
    for expression in (name + offset for name in names):
        end = reader.setup.config.evaluate([expression])
        if end is not None and end >= (result.furthest_step or 0):
            return expression
    if result.outcome is Outcome.COMPLETED:
        return f"{result.furthest_step or 0:.0f}"
    return "1000  # its last step: a number, or an expression over its arguments"


def _checkpoint_guess(work: Path) -> str:
    written = [path for path in files_of(work) if not _NO_CHECKPOINT.search(path.name)]
    if not written:
        return "out/model-{step}.pt  # in its working directory"
    name = max(written, key=lambda path: path.stat().st_size).name
    return yaml_line(re.sub(r"(?<![v\d])\d+(?=\D*$)", "{step}", name))
