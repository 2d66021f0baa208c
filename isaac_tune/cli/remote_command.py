"""Reading the command after `--`, and refusing a bad one now instead of after a wait in the queue."""

from __future__ import annotations

import argparse
from pathlib import Path

from isaac_tune.cli.main import parse
from isaac_tune.cli.sweep_flags import is_python_sweep, load_yaml_sweep
from isaac_tune.config.sweep import resolved
from isaac_tune.errors import ConfigError
from isaac_tune.launch.remote_command import RemoteCommand

_COMMANDS = ("run", "continue", "demo", "check", "tasks", "wrap", "exec")
_FORMS = "`-- run --cfg_file F`, `-- continue DIR`, `-- tasks --task_cfg F` or `-- exec python main.py`"


def accept_remote_command(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(remote_words=[])
    parser.epilog = f"The command comes last: {_FORMS}."


def read_remote_command(options: argparse.Namespace, file_is_here: bool = True) -> RemoteCommand:
    words = tuple(options.remote_words)
    if words in ((), ("exec",)):
        raise ConfigError(f"there is no command to run. End the line with {_FORMS}.")
    if words[0] not in _COMMANDS:
        raise ConfigError(f"{words[0]!r} is none of {', '.join(_COMMANDS)}. End the line with {_FORMS}.")
    if words[0] == "exec":
        return RemoteCommand(words, Path(next((word for word in words if word.endswith(".py")), words[1])).stem)
    inner = parse(words[0], words[1:])
    flag = next((name for name in ("cfg_file", "task_cfg") if name in inner), None)
    if flag is None:
        return RemoteCommand(words, words[0], folder=getattr(inner, "dir", None))
    path = Path(getattr(inner, flag)).expanduser()
    name = getattr(inner, "cfg_class", None) or path.stem
    secret_names: tuple[str, ...] = ()
    if file_is_here and flag == "task_cfg":
        from isaac_tune.tasks.spec import load_tasks

        load_tasks(path)
    elif file_is_here and not is_python_sweep(inner):
        sweep = resolved(load_yaml_sweep(inner))
        name = sweep.name
        secret_names = tuple(dict.fromkeys(sweep.secrets.values()))
    elif file_is_here and not path.is_file():  # a Python sweep may import what only the cluster has, so it is not run
        raise ConfigError(f"cannot read {path}: no such file. Check the path.")
    return RemoteCommand(words, name, f"--{flag}", secret_names=secret_names)
