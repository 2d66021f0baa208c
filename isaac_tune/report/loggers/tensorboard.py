"""Each ended run under a readable name in the sweep's `tensorboard/`, with its values and score for the HParams tab.

The trainer's own event files are linked, not copied, and a thread does the writing, so the driver only queues a run.
"""

from __future__ import annotations

import contextlib
import math
import os
import re
import shutil
import struct
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams import api_pb2, metadata, plugin_data_pb2

from isaac_tune.history.history import history_of
from isaac_tune.model import Outcome, Role, RunResult, is_number
from isaac_tune.report.observers import Observer
from isaac_tune.report.wording import exact_text
from isaac_tune.sources.files import is_source_file
from isaac_tune.sources.tensorboard import checksum
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.state import Run, SweepState
from isaac_tune.text import printable, short_names, value_text

_SCORE_TAG = "(sweep)/score"  # sorts before the trainer's tags, so that it is the first metric in the HParams tab
_OWN_FILE = "events.out.tfevents.sweep"  # sorts after the trainer's: TensorBoard reads a folder's files in order
_LONGEST_NAME = 120


class TensorBoardLog(Observer):
    def __init__(self, folder: SweepFolder) -> None:
        self._folder, self._state = folder, SweepState()
        self._writer = ThreadPoolExecutor(1, "tensorboard")
        self._queued: dict[str, tuple[Outcome, bool, float | None]] = {}

    def sweep_started(self, state: SweepState) -> None:
        self._state = state
        with contextlib.suppress(OSError):  # there is none yet
            self._remove_outdated()
        may_be_rescored = bool(state.sweep.evaluate or state.sweep.require or state.revision)
        for run in state.runs.values():
            self._queue(run, unless_written=not may_be_rescored)

    def run_ended(self, run: Run) -> None:
        self._queue(run)

    def sweep_ended(self) -> None:
        for run in self._state.runs.values():  # later runs can change how an earlier one is judged
            self._queue(run)
        self._writer.shutdown()

    def _remove_outdated(self) -> None:
        """The folders of runs that no longer count, and those that a change of the space has renamed."""
        current = {self._name_of(run) for run in self._state.runs.values()}
        run_ids = set(self._state.all_runs)
        for name in os.listdir(self._folder.tensorboard):
            if name not in current and name.partition(" ")[0] in run_ids:
                self._writer.submit(_remove_if_ours, self._folder.tensorboard / name)

    def _name_of(self, run: Run) -> str:
        return run_name(run, self._state.sweep.space.varied_keys)

    def _queue(self, run: Run, unless_written: bool = False) -> None:
        if run.result is None:
            return
        if run.result.outcome is Outcome.INTERRUPTED:  # it is run again under another id
            self._writer.submit(shutil.rmtree, self._folder.tensorboard / self._name_of(run), ignore_errors=True)
            return
        may_win = history_of(self._state).may_win(run)
        judgement = (run.result.outcome, may_win, run.score)
        if self._queued.get(run.id) != judgement:
            self._queued[run.id] = judgement
            self._writer.submit(self._write, run, run.result, may_win, unless_written)

    def _write(self, run: Run, result: RunResult, may_win: bool, unless_written: bool) -> None:
        place = self._folder.tensorboard / self._name_of(run)
        with contextlib.suppress(OSError):  # only TensorBoard would miss it, and a resume makes up for it
            if unless_written and (place / _OWN_FILE).exists():
                return
            place.mkdir(parents=True, exist_ok=True)
            is_linked = _link_event_files(self._folder.run(run.id).root, result.log_dir, place)
            draft = place / ".draft"  # TensorBoard would read a draft that is named like an event file
            events = _events(run, place.name, result, may_win, with_curve=not is_linked)
            draft.write_bytes(b"".join(map(_record, events)))
            draft.replace(place / _OWN_FILE)


def run_name(run: Run, varied_keys: Iterable[str]) -> str:
    """Such as `0007 learning_rate=0.001 hidden_dims=[64,64] seed=3`."""
    params, names = run.plan.params, short_names(run.plan.params, among=varied_keys)
    words = [run.id]
    if run.plan.role in (Role.RACE, Role.CONFIRM):
        words.append(run.plan.role.value)
    words += [f"{names[key]}={value_text(value)[:24]}" for key, value in params.items()] or ["defaults"]
    seed = [] if run.plan.seed is None else [f"seed={run.plan.seed}"]
    while len(" ".join(words + seed)) > _LONGEST_NAME and len(words) > 1:
        words.pop()  # whole, since a number that is cut off reads as another
    return re.sub(r"[^A-Za-z0-9 =.,+\[\]-]", "_", " ".join(words + seed)).rstrip(". ")


def _remove_if_ours(place: Path) -> None:
    if (place / _OWN_FILE).exists():
        shutil.rmtree(place, ignore_errors=True)


def _link_event_files(run_folder: Path, log_dir: str | None, place: Path) -> bool:
    if log_dir is None or os.path.isabs(log_dir):  # a folder outside of the run's may hold other runs' files too
        return False
    for directory, _, names in os.walk(run_folder / log_dir):
        if files := sorted(filter(is_source_file, names)):
            try:
                for name in files:
                    if not (place / name).is_symlink():
                        (place / name).symlink_to(os.path.relpath(Path(directory, name), place))
            except OSError:  # a file system without links
                return False
            return True
    return False


def _events(run: Run, name: str, result: RunResult, may_win: bool, with_curve: bool) -> Iterator[Event]:
    started = result.started or run.launched
    ended = result.ended or started
    yield Event(wall_time=started, file_version="brain.Event:2")

    start = plugin_data_pb2.SessionStartInfo(group_name=name, start_time_secs=started)
    hparams = run.plan.params | {"sweep/outcome": result.outcome.value, "sweep/role": run.plan.role.value}
    if run.plan.seed is not None:
        hparams["sweep/seed"] = run.plan.seed
    for key, value in hparams.items():
        if is_number(value):
            start.hparams[printable(key)].number_value = value
        else:
            start.hparams[printable(key)].string_value = printable(exact_text(value))
    yield _hparams_event(started, metadata.SESSION_START_INFO_TAG, session_start_info=start)

    if with_curve:
        for step, value in zip(run.curve.steps, run.curve.values, strict=True):
            if math.isfinite(value):
                yield _scalar_event(ended, printable(result.metric or "objective"), int(step), value)
    if may_win and result.score is not None:  # or a run that crashed after a high score would top the table
        yield _scalar_event(ended, _SCORE_TAG, 0, result.score)
    went_well = may_win or result.outcome is Outcome.STOPPED
    status = api_pb2.STATUS_SUCCESS if went_well else api_pb2.STATUS_FAILURE
    end = plugin_data_pb2.SessionEndInfo(status=status, end_time_secs=ended)
    yield _hparams_event(ended, metadata.SESSION_END_INFO_TAG, session_end_info=end)


def _scalar_event(time: float, tag: str, step: int, value: float) -> Event:
    return Event(wall_time=time, step=step, summary=Summary(value=[Summary.Value(tag=tag, simple_value=value)]))


def _hparams_event(time: float, tag: str, **content: object) -> Event:
    about = metadata.create_summary_metadata(plugin_data_pb2.HParamsPluginData(**content))
    value = Summary.Value(tag=tag, metadata=about, tensor=metadata.NULL_TENSOR)
    return Event(wall_time=time, summary=Summary(value=[value]))


def _record(event: Event) -> bytes:
    payload: bytes = event.SerializeToString()
    length = struct.pack("<Q", len(payload))
    return length + struct.pack("<I", checksum(length)) + payload + struct.pack("<I", checksum(payload))
