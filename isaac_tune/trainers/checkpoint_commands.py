"""From the command that started a run to those that go on from its checkpoint, or play it."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from isaac_tune.arithmetic import Expression, plain_name
from isaac_tune.errors import ConfigError
from isaac_tune.trainers.checkpoints import numbers_in
from isaac_tune.trainers.profile import ARGUMENT_FIELD, Play, Profile
from isaac_tune.trainers.trainer_config import TrainerConfig


def resume_command(
    profile: Profile, config: TrainerConfig, checkpoint: Path, step: int | None, length: int | None
) -> list[str]:
    """`config` is that of a fresh run, and `length` the step to end at. Raises `ConfigError`."""
    remaining = None if step is None or length is None else length - step
    known = {"step": step, "length": length, "remaining": remaining}
    words = [_filled(word, config, checkpoint, known) for word in profile.resume_args]
    told = length
    if remaining is not None and profile.length_after_resume == "additional":
        told = remaining + int(profile.step_before_the_first)
    if told is not None and not _sets_length(profile) and config.evaluate(profile.length) not in (None, told):
        words += _length_argument(profile, config, told)
    names = {_name(word) for word in words if _is_flag(word) or "=" in word} | set(map(_name, profile.resume_drops))
    return [*_without(config.argv, names), *words]


def check_can_lengthen(profile: Profile, config: TrainerConfig) -> None:
    if not profile.resume_args:
        raise ConfigError("its trainer is not known to continue from a checkpoint. Set `trainer: {resume_args: ...}`.")
    if not _sets_length(profile):
        _length_argument(profile, config, 1)


def play_command(
    play: Play | None, config: TrainerConfig, checkpoint: Path, output_dir: Path | None = None
) -> list[str]:
    """Overrides stay, because they may shape the network. Raises `ConfigError`."""
    argv = config.argv
    index = next((at for at, word in enumerate(argv) if play and re.search(play.replace, word)), None)
    if play is None or index is None:
        raise ConfigError("it is not known how this trainer plays a checkpoint. `--format checkpoint` gives the file.")
    rest = argv[index + 1 :]
    dropped = {_name(word) for word in rest if _is_flag(word)} - set(map(_name, play.keep_flags))
    further = [word for name, words in play.if_checkpoint.items() if re.search(name, checkpoint.name) for word in words]
    known: dict[str, int | None] = {"step": max(numbers_in(checkpoint.stem), default=None)}
    added = [_filled(word, config, checkpoint, known, output_dir) for word in [*play.args, *further]]
    program, *subcommands = play.by.split(" ")
    start = [*_without_torchrun(argv[:index]), re.sub(play.replace, lambda _: program, argv[index]), *subcommands]
    return [*start, *_without(rest, dropped), *added]


def _without_torchrun(words: Sequence[str]) -> list[str]:
    """A policy plays in one process."""
    for index, word in enumerate(words):
        if word in ("torch.distributed.run", "torch.distributed.launch") and words[index - 1] == "-m":
            return list(words[: index - 1])
        if os.path.basename(word) == "torchrun":
            return [*words[:index], word.removesuffix("torchrun") + "python"]
    return list(words)


def without_keys(argv: Sequence[str], keys: Collection[str]) -> list[str]:
    return _without(argv, set(map(_name, keys)))


def _filled(
    word: str, config: TrainerConfig, checkpoint: Path, known: dict[str, int | None], output_dir: Path | None = None
) -> str:
    texts = {"checkpoint": checkpoint, "checkpoint_name": checkpoint.name, "checkpoint_dir": checkpoint.parent}
    if output_dir:
        texts["output_dir"] = output_dir

    def fill(match: re.Match[str]) -> str:
        field = match[1].strip()
        value = texts[field] if field in texts else config.evaluate(field.split("|"), **known)
        if value is None:
            raise ConfigError(f"{match[0]} has no value for this run")
        return str(value)

    return ARGUMENT_FIELD.sub(fill, word)


def _sets_length(profile: Profile) -> bool:
    fields = " ".join(field for word in profile.resume_args for field in ARGUMENT_FIELD.findall(word))
    return bool(re.search(r"(?<![\w.])(length|remaining)\b", fields))


def _length_argument(profile: Profile, config: TrainerConfig, length: int) -> list[str]:
    """Where the length follows in a straight line from one argument: that argument, for another length."""
    for source in profile.length:
        names = Expression(source).names
        given = [word for word in config.argv if len(names) == 1 and _name(word) == plain_name(names[0])]
        if not given:
            continue
        low, high = (config.evaluate([source], **{names[0]: value}) or 0 for value in (1000, 2000))
        if high > low:
            value = 1000 + round((length - low) * 1000 / (high - low))
            return [f"{given[-1].partition('=')[0]}={value}"] if "=" in given[-1] else [given[-1], str(value)]
    raise ConfigError(
        "no argument is known to set its length. Add it to resume_args, as in "
        '[--load, "{checkpoint}", --steps, "{length}"].'
    )


def _without(argv: Sequence[str], names: Collection[str]) -> list[str]:
    """A flag goes with its values: the words after it that are neither flags nor overrides."""
    kept = []
    is_dropping = False
    for word in argv:
        if _is_flag(word) or re.match(r"[+~]*[\w.@/]+=", word):
            is_dropped = _name(word) in names
            is_dropping = is_dropped and "=" not in word
        else:
            is_dropped = is_dropping
        if not is_dropped:
            kept.append(word)
    return kept


def _is_flag(word: str) -> bool:
    return bool(re.match(r"--?[A-Za-z]", word))


def _name(word: str) -> str:
    return plain_name(word.partition("=")[0])
