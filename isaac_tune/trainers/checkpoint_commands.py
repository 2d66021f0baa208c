"""From the arguments that started a run to those that go on from its checkpoint, or play it."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from isaac_tune.arithmetic import Expression, plain_name
from isaac_tune.errors import ConfigError
from isaac_tune.trainers.arguments import Arguments
from isaac_tune.trainers.checkpoints import folder_where_latest, numbers_in
from isaac_tune.trainers.profile import ARGUMENT_FIELD, Play, Profile
from isaac_tune.trainers.trainer_config import TrainerConfig


def resume_arguments(
    profile: Profile, config: TrainerConfig, checkpoint: Path, step: int | None, length: int | None
) -> Arguments:
    """`config` is that of a fresh run, and `length` the step to end at. Raises `ConfigError`."""
    remaining = None
    if step is not None and length is not None:
        remaining = length - step
    known = {"step": step, "length": length, "remaining": remaining}
    if save_interval := config.evaluate(profile.save_interval, length=length):
        known["save_interval"] = save_interval
    added = Arguments.parse([_filled(word, config, checkpoint, known) for word in profile.resume_args])
    told = length
    if remaining is not None and profile.length_after_resume == "additional":
        told = remaining + int(profile.step_before_the_first)
    arguments = config.arguments
    if told is not None and not _sets_length(profile) and config.evaluate(profile.length) not in (None, told):
        arguments = _with_length(profile, config, told)
    return arguments.without([*added.keys, *profile.resume_drops]) + added


def check_can_lengthen(profile: Profile, config: TrainerConfig) -> None:
    if not profile.resume_args:
        raise ConfigError("its trainer is not known to continue from a checkpoint. Set `trainer: {resume_args: ...}`.")
    if not _sets_length(profile):
        _with_length(profile, config, 1)


def play_command(
    play: Play | None, config: TrainerConfig, checkpoint: Path, output_dir: Path | None = None
) -> list[str]:
    """Overrides stay, because they may shape the network. Raises `ConfigError`."""
    for index, argument in enumerate(config.arguments):
        if play and any(re.search(play.replace, word) for word in argument.words):
            start = Arguments(config.arguments.items[: index + 1])
            rest = Arguments(config.arguments.items[index + 1 :])
            added = [
                _filled(word, config, checkpoint, _step_of(checkpoint), output_dir) for word in _args(play, checkpoint)
            ]
            return [*_program_that_plays(play, start.words), *_kept(play, rest).words, *added]
    raise ConfigError("it is not known how this trainer plays a checkpoint. `--format checkpoint` gives the file.")


def _step_of(checkpoint: Path) -> dict[str, int | None]:
    return {"step": max(numbers_in(checkpoint.stem), default=None)}


def _args(play: Play, checkpoint: Path) -> list[str]:
    words = list(play.args)
    for pattern, further in play.if_checkpoint.items():
        if re.search(pattern, checkpoint.name):
            words += further
    return words


def _kept(play: Play, arguments: Arguments) -> Arguments:
    kept_flags = set(map(plain_name, play.keep_flags))
    return arguments.only(lambda argument: argument.kind != "flag" or plain_name(argument.key) in kept_flags)


def _program_that_plays(play: Play, words: list[str]) -> list[str]:
    index = next(at for at, word in enumerate(words) if re.search(play.replace, word))
    name, *subcommands = play.by.split(" ")
    program = re.sub(play.replace, lambda _: name, words[index])
    return [*_without_torchrun(words[:index]), program, *subcommands, *words[index + 1 :]]


def _without_torchrun(words: Sequence[str]) -> list[str]:
    """A policy plays in one process."""
    for index, word in enumerate(words):
        if word in ("torch.distributed.run", "torch.distributed.launch") and words[index - 1] == "-m":
            return list(words[: index - 1])
        if os.path.basename(word) == "torchrun":
            return [*words[:index], word.removesuffix("torchrun") + "python"]
    return list(words)


def _filled(
    word: str, config: TrainerConfig, checkpoint: Path, known: dict[str, int | None], output_dir: Path | None = None
) -> str:
    texts = {"checkpoint": checkpoint, "checkpoint_name": checkpoint.name, "checkpoint_dir": checkpoint.parent}
    if output_dir:
        texts["output_dir"] = output_dir

    def fill(match: re.Match[str]) -> str:
        field = match[1].strip()
        if field == "latest_dir":
            return str(_latest_dir(checkpoint))
        value = texts[field] if field in texts else config.evaluate(field.split("|"), **known)
        if value is None:
            raise ConfigError(f"{match[0]} has no value for this run")
        return str(value)

    return ARGUMENT_FIELD.sub(fill, word)


def _latest_dir(checkpoint: Path) -> Path:
    try:
        return folder_where_latest(checkpoint)
    except OSError as error:
        raise ConfigError(
            f"the trainer would load a later checkpoint than {checkpoint}, and no folder can be made for that one "
            f"alone: {error.strerror}. Copy it into an empty folder, and give the trainer that folder."
        ) from None


def _sets_length(profile: Profile) -> bool:
    fields = " ".join(field for word in profile.resume_args for field in ARGUMENT_FIELD.findall(word))
    return bool(re.search(r"(?<![\w.])(length|remaining)\b", fields))


def _with_length(profile: Profile, config: TrainerConfig, length: int) -> Arguments:
    """The arguments for another length. It must follow in a straight line from one of them."""
    for source in profile.length:
        names = Expression(source).names
        if len(names) != 1:
            continue
        is_given = any(part.is_named(names[0]) for part in config.arguments.parts)
        low, high = (config.evaluate([source], **{names[0]: value}) or 0 for value in (1000, 2000))
        if is_given and high > low:
            value = 1000 + round((length - low) * 1000 / (high - low))
            return config.arguments.setting(names[0], str(value))
    raise ConfigError(
        "no argument is known to set its length. Add it to resume_args, as in "
        '[--load, "{checkpoint}", --steps, "{length}"].'
    )
