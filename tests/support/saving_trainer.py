"""A quick trainer that saves checkpoints and goes on from one. Its reward is `x` times the part that it has trained.

What it has trained is known only from the checkpoint, so a wrong continuation shows in the score.
"""

import json
import os
import re
import signal
import sys
import time
import zipfile

from trainer_kit import Log, TextLog, arg, start_daemon

x, last, every, ledger = arg("x", "1"), arg("--last", "99"), arg("every", "10"), arg("ledger")
habits, checkpoint = str(arg("habits")), arg("--load")
deaths = [int(step) for step in re.findall(r"\d+", str(arg("dies_at")))]


def note(event, **more):
    if ledger:
        entry = {"event": event, "x": x, "pid": os.getpid(), "cwd": os.getcwd(), "time": time.time()}
        with open(ledger, "a") as file:
            file.write(json.dumps(entry | more) + "\n")


def is_due_to_die(step):
    """Once for each time that the step is listed."""
    marks = [f"{ledger}.{x}.{index}" for index, at in enumerate(deaths) if at == step]
    mark = next((mark for mark in marks if not os.path.exists(mark)), None)
    if mark:
        open(mark, "w").close()
    return mark is not None


def save(step):
    os.makedirs("out", exist_ok=True)
    number = (step + 1) // every if "counts_saves" in habits else step - offset
    name = "out/policy.weights" if "one_file" in habits else f"out/policy-{number}.weights"
    open("out/settings.json", "w").close()
    with zipfile.ZipFile(name, "w") as archive:
        archive.writestr("state", json.dumps({"trained": step + 1, "x": x}))
    return name


note("start", argv=sys.argv[1:])
first = 0
if checkpoint and "cannot_load" in habits:
    raise RuntimeError("size mismatch for actor.weight")
if checkpoint and "ignores_checkpoint" not in habits:
    state = json.loads(zipfile.ZipFile(checkpoint).read("state"))
    assert state["x"] == x
    assert os.path.exists(os.path.join(os.path.dirname(checkpoint), "settings.json")) or "companion" not in habits
    first = state["trained"]
if arg("--play"):
    print(json.dumps({"trained": first, "reward": x * first / 100}))
    sys.exit()

if "daemon" in habits:
    start_daemon(lambda: note("daemon"))
if arg("overwrites"):
    with open(arg("overwrites"), "w") as model:
        model.write("a run's model")
log = TextLog(arg("logs_to")) if arg("logs_to") else Log()
offset = first - 1 if first and "restarts" in habits else 0
if "adds_length" in habits:
    last += first
for step in range(first, last + 1):
    time.sleep(arg("delay", "0"))
    is_distorted = first and step < first + arg("distortion", "0")
    tag = "loss" if "reports_at_end" in habits and step < last else "reward"
    log.scalar(step - offset, 0 if is_distorted else x * (step + 1) / 100, tag)
    if step == 5 and "early_tag" in habits:
        log.scalar(step, 1, "first_stage")
    note("step", step=step)
    if (step + 1) % every == 0 or step == last:
        saved = save(step)
    if is_due_to_die(step):
        if "tears" in habits:
            os.truncate(saved, os.path.getsize(saved) - 9)
        if "spoils" in habits:
            with open(saved, "r+") as file:
                file.write("x" * os.path.getsize(saved))
        os.kill(os.getppid(), signal.SIGTERM)  # as when its job is preempted
        time.sleep(60)
note("end")
