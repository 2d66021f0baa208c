"""The `isaac-tune` command."""

from __future__ import annotations

import argparse
import contextlib
import importlib
import io
import keyword
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from isaac_tune import __version__
from isaac_tune.cli.flags import Parser
from isaac_tune.errors import ConfigError, IsaacTuneError, SweepInterrupted
from isaac_tune.process.isaac_sim_paths import ignore_isaac_sim_paths
from isaac_tune.store.files import read_json
from isaac_tune.text import did_you_mean, printable

# Each is a module of this package with `add_arguments` and `execute`, loaded only when it is asked for.
COMMANDS = {
    "init": "write a starting sweep for a library and task, or convert another tool's",
    "check": "check a sweep with very short runs, before you run it",
    "run": "run a sweep, or resume it",
    "continue": "train a sweep's best few runs for longer, from their checkpoints",
    "demo": "tune the reward of a small PPO on a cartpole, in about three minutes",
    "status": "show a sweep's runs and its best configuration",
    "diagnose": "say why a run learns badly, and what to change",
    "logs": "print or follow a run's output",
    "watch": "serve a sweep's report to a browser, live",
    "add": "run a configuration of your own next",
    "stop": "end a running sweep or one of its runs, or let its runs finish first",
    "report": "write the report of a sweep or of your own runs, as one HTML file",
    "best": "print the best configuration, its checkpoint, or a command that plays it",
    "compare": "compare the runs that you started by hand, or a sweep's configurations",
    "export": "write a sweep's runs as CSV and as an Optuna study",
    "doctor": "show the nodes, GPUs and versions",
    "tasks": "run the tasks of a task file on a Ray cluster",
    "wrap": "run commands on a Ray cluster, each with its share of resources",
    "slurm": "run a sweep, tasks or any Ray program on one Ray cluster across a Slurm job",
    "kube": "run a sweep or tasks on Kubernetes, as a KubeRay RayJob",
    "submit": "send a sweep or tasks to a running cluster through Ray's Jobs API",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit codes: 0 done, 1 failed, 2 bad input, 128+N ended by signal N."""
    ignore_isaac_sim_paths()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        code = _dispatch(list(sys.argv[1:] if arguments is None else arguments))
        sys.stdout.flush()
    except IsaacTuneError as error:
        label = "" if isinstance(error, SweepInterrupted) else "error: "
        message = printable(str(error)).replace("\n", "\n" + " " * len(label))
        with contextlib.suppress(OSError):  # the terminal may be what went away
            print(f"{label}{message}" if label else f"The sweep was {message}", file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    return code


def build_parser(command: str) -> Parser:
    parser = Parser(prog=f"isaac-tune {command}", description=f"{COMMANDS[command][0].upper()}{COMMANDS[command][1:]}.")
    _module(command).add_arguments(parser)
    return parser


def parse(command: str, words: Sequence[str]) -> argparse.Namespace:
    return build_parser(command).parse_all(words)


def _dispatch(arguments: list[str]) -> int:
    if len(arguments) == 1 and arguments[0].startswith("@"):  # for words that must not pass through a shell
        arguments = (read_json(Path(arguments[0][1:])) or {}).get("arguments", arguments)
    command, *rest = arguments or ["--help"]
    if command in ("-h", "--help", "--version"):
        print(f"isaac-tune {__version__}" if command == "--version" else _usage())
        return 0 if arguments else 2
    if command not in COMMANDS:
        raise ConfigError(f"unknown command {command!r}.{did_you_mean(command, COMMANDS)} See `isaac-tune --help`.")
    return int(_module(command).execute(parse(command, rest)))


def _module(command: str) -> ModuleType:
    return importlib.import_module(f"isaac_tune.cli.{command}{'_' if keyword.iskeyword(command) else ''}")


def _usage() -> str:
    commands = "\n".join(f"  {name:<8} {purpose}" for name, purpose in COMMANDS.items())
    return (
        "usage: isaac-tune COMMAND [ARGS]\n\n"
        "Tune Isaac Lab and other reinforcement-learning training scripts.\n\n"
        f"commands:\n{commands}\n\n`isaac-tune COMMAND --help` lists a command's flags."
    )
