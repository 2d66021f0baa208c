"""The world that a trainer starts in: as if the user had started it, but for its CPUs and GPUs."""

from __future__ import annotations

import re
from collections.abc import Mapping

from isaac_tune.process.isaac_sim_paths import with_isaac_sim_paths
from isaac_tune.process.own_variables import MLFLOW_CLIENT_SETTINGS, OWN_RAY_SETTINGS

_SET_BY_RAY_OR_US = re.compile(
    r"_?(RAY|TUNE|AIR)_\w+|PYTHONBREAKPOINT|SPT_NOENV|PL_DISABLE_FORK|OMP_NUM_THREADS|"
    + "|".join(MLFLOW_CLIENT_SETTINGS)
)
# These would lead a trainer that uses Ray itself into the sweep's own cluster.
_LEADS_TO_OUR_CLUSTER = re.compile(
    r"RAY_(ADDRESS|JOB_\w+|RAYLET_PID|AUTH_TOKEN\w*|worker_\w+|task_events_\w+|\w*CLUSTER_NAME|IP|PORT)"
)
# Under the Jobs API, the driver is itself the child of a Ray worker that has no CPU.
_SET_FOR_A_JOB = {
    "OMP_NUM_THREADS": "1",
    "PYTHONBREAKPOINT": "ray.util.rpdb.set_trace",
    "RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES": "1",
}
_COMMON_TERMINALS = ("xterm", "xterm-256color", "linux", "vt100", "screen", "screen-256color")
_PATH_ADDED_BY_RAY = re.compile(r"/ray/(thirdparty_files|pickle5_files|_private/\w+|core/libjemalloc\.so)")


def variables_to_restore(environment: Mapping[str, str]) -> dict[str, str]:
    """The user's own values of the variables that Ray or we also set. Take them in the driver, before Ray starts."""
    not_the_users = _SET_FOR_A_JOB if "RAY_JOB_CONFIG_JSON_ENV_VAR" in environment else {}
    if OWN_RAY_SETTINGS.items() <= environment.items():  # the driver was started by our Slurm job
        not_the_users = not_the_users | OWN_RAY_SETTINGS
    restored = {}
    for name, value in environment.items():
        if _LEADS_TO_OUR_CLUSTER.fullmatch(name) or not_the_users.get(name) == value:
            continue
        if _SET_BY_RAY_OR_US.fullmatch(name):
            restored[name] = value
    return restored


def trainer_environment(
    inherited: Mapping[str, str], wanted: Mapping[str, str], cpus: float | None, gpus: float | None
) -> dict[str, str]:
    """A worker's variables without Ray's, plus the run's resources. An amount of None leaves that resource alone."""
    environment = {name: value for name, value in inherited.items() if not _SET_BY_RAY_OR_US.fullmatch(name)}
    environment = with_isaac_sim_paths(environment)
    for name in ("PYTHONPATH", "LD_PRELOAD"):
        entries = [entry for entry in environment.pop(name, "").split(":") if not _PATH_ADDED_BY_RAY.search(entry)]
        if any(entries):
            environment[name] = ":".join(entries)
    if cpus is not None:
        environment["OMP_NUM_THREADS"] = str(max(1, int(cpus)))
    if gpus == 0:
        environment["CUDA_VISIBLE_DEVICES"] = ""  # Ray leaves it unset, which shows them all
    environment["PYTHONUNBUFFERED"] = "1"  # piped output would otherwise hold the banners back
    if environment.get("TERM") not in _COMMON_TERMINALS:
        environment["TERM"] = "xterm"  # isaaclab.sh runs `tabs 4`, and exits if that fails
    return environment | dict(wanted)
