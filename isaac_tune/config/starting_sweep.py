"""The sweep file that `isaac-tune init` writes."""

from __future__ import annotations

import json
import re
from pathlib import Path

from isaac_tune.trainers.isaac_lab import find_training_command, script_takes
from isaac_tune.trainers.profiles import Profile


def starting_sweep(profile: Profile, task: str, version: int | None, on_cpu: bool, project_dir: Path) -> str:
    version, command = find_training_command(profile.name, version, project_dir)
    if version == 2 and task.startswith("Isaac-") and not re.search(r"-v\d+$", task):
        task += "-v0"
    flags = [
        f"--task: {_text(task)}",
        "# --max_iterations: 300  # the task's own by default; shorter runs make a cheaper sweep",
    ]
    flags += ["--device: cpu", "--num_envs: 64"] if on_cpu else ["# --num_envs: 4096"]
    own = profile.starting_lines + (profile.cpu_lines if on_cpu else ())
    flags += [
        line
        for line in own
        if line.startswith("--") and script_takes(command.split(), project_dir, line.partition(":")[0])
    ]
    overrides = [line for line in own if not line.startswith("--")]
    if profile.adaptive_rate:
        overrides[:0] = [
            "# An adaptive schedule would overwrite the tuned rate. As a choice of one, this spares the defaults run.",
            *profile.adaptive_rate.fix,
        ]
    return "\n".join(
        [
            "# Try it with `isaac-tune check --cfg_file FILE`, then start it with `isaac-tune run --cfg_file FILE`.",
            f"name: {_text(f'{task}-{profile.name}'.lower())}",
            f"command: {command}",
            "",
            "runner_args:  # the trainer's flags",
            *(f"  {line}" for line in flags),
            "",
            "variables:  # searched, but not passed to the trainer",
            "  one_minus_gamma: {loguniform: [0.002, 0.05]}  # 0.99 and 0.995 differ as much as 0.9 and 0.95",
            "",
            "hydra_args:  # a fixed value, or one of choice, uniform, loguniform, int and expr",
            *(f"  {line}" for line in overrides),
            "",
            f"# metric: {profile.reward_tags[0]}  # the default; any TensorBoard tag will do",
            "num_samples: 40  # runs in all; or replace it with `time_budget: 8h`",
            "",
        ]
    )


def _text(text: str) -> str:
    return text if re.fullmatch(r"[A-Za-z]+-[\w-]+", text) else json.dumps(text)
