"""All that is known of older formats. Their records are upgraded as they are read, and never rewritten.

A key that a later format only added needs no step here: its field has a default.
"""

from __future__ import annotations

from isaac_tune.store.records import Record, encode
from isaac_tune.trainers.arguments import Arguments
from isaac_tune.trainers.isaac_lab import is_isaac_lab_library
from isaac_tune.trainers.resolution import built_in, recognise

_OPEN_DEFAULTS: Record = {
    "sweep_file": None,
    "revision": None,
    "guides": [],
    "snapshot": None,
    "new_code_from": None,
    "job": None,
    "consoles": [],
}


class Migration:
    """Give it one journal's records, in their order."""

    def __init__(self) -> None:
        self._container_words = 0
        self._last_time = 0.0
        self._launch_times: dict[str, float] = {}

    def upgraded(self, record: Record) -> Record:
        record = {"elapsed": max(0.0, record["time"] - self._last_time)} | record
        self._last_time = record["time"]
        if record["type"] == "open":
            record = _OPEN_DEFAULTS | record | {"sweep": _upgraded_sweep(record["sweep"])}
            self._container_words = len(record["sweep"].get("container") or ())
        elif record["type"] == "launch":
            record = upgraded_launch(record, self._container_words)
            self._launch_times[record["run"]] = record["time"]
        elif record["type"] == "end":
            record = upgraded_result(record, self._launch_times.get(record["run"], 0.0))
        elif record["type"] == "close":
            record = {"void": False, "drained": False} | record
        return record


def upgraded_launch(launch: Record, container_words: int) -> Record:
    """Formats 1 and 2 kept only the words of the command."""
    if "arguments" in launch:
        return launch
    arguments = Arguments.parse(launch["command"][container_words:])
    return {"code": None} | launch | {"arguments": encode(arguments)}


def upgraded_result(result: Record, launched: float) -> Record:
    result = dict(result)
    if result.get("training_seconds") is None and result["curve"]["count"]:
        result["training_seconds"] = _training_seconds(result, launched)
    return result


def _training_seconds(result: Record, launched: float) -> float:
    """Format 1 did not measure it, so it is the run's time less its start-up."""
    seconds = result.get("seconds")
    if seconds is None:
        started = result.get("started") or launched
        seconds = (result.get("ended") or started) - started
    seconds += (result.get("continued") or {}).get("earlier_seconds", 0.0)
    usage = result.get("usage") or {}
    return max(0.0, float(seconds - (usage.get("startup_seconds") or 0.0)))


def _upgraded_sweep(sweep: Record) -> Record:
    if "seed_key" in sweep:
        return sweep
    sweep = dict(sweep)
    if sweep.get("strategy") != "auto":
        sweep["early_stopping"] = False  # it was stored as typed, where it now says whether a run can be stopped
    if "profile" not in sweep:
        sweep |= _as_version_0_1_ran_it(sweep)
    return sweep


def _as_version_0_1_ran_it(sweep: Record) -> Record:
    """It knew only Isaac Lab, searched nothing inside a list, and scored the defaults on fresh seeds alone."""
    flags = [str(word) for pair in sweep.get("runner_args", {}).items() for word in pair]
    profile = recognise([*sweep.get("command", ()), *flags])
    if profile.is_library and not is_isaac_lab_library(profile):
        profile = built_in("generic")
    changes: Record = {
        "profile": profile.model_dump(exclude={"init", "arguments"}, exclude_defaults=True),
        "counts_first_defaults_run": False,
    }
    for section in ("runner_args", "hydra_args", "variables"):
        changes[section] = dict(sweep.get(section, {}))
        for key, spelling in changes[section].items():
            if isinstance(spelling, list):
                changes[section][key] = {"value": spelling}
    return changes
