"""A trainer that saves in many ways, and can be killed between any two of its writes. Its ledger is the truth.

Its reward is `x` times the steps that its weights have been trained for.
"""

import io
import json
import os
import signal
import sys
import time
import zipfile

from trainer_kit import Log, arg

LAST = 8
habits = str(arg("habits")).split("-")
x = 1 if "ignores_arguments" in habits else arg("x", "1")
ledger, out = arg("ledger"), arg("out", "out")
writes = 0


def note(event, **more):
    with open(ledger, "a") as file:
        file.write(json.dumps({"event": event, "x": x, "cwd": os.getcwd()} | more) + "\n")


def after_write():
    """The configuration `x` is killed after its x-th write, once."""
    global writes
    writes += 1
    if "killed" in habits and writes == x and not os.path.exists(f"{ledger}.{x}"):
        open(f"{ledger}.{x}", "w").close()
        note("killed")
        os.kill(os.getppid(), signal.SIGTERM)  # as when its job is preempted
        time.sleep(60)


def write_in_parts(path, data):
    with open(path, "wb", buffering=0) as file:
        after_write()
        file.write(data[: len(data) // 2])
        after_write()
        time.sleep(0.1 * ("slow" in habits))
        file.write(data[len(data) // 2 :])
    after_write()


def save(trained):
    weights = json.dumps({"x": x, "trained": trained, "padding": "w" * 2000}).encode()
    path = f"{out}/last.pt" if "in_place" in habits else f"{out}/model_{trained - 1}.pt"
    if "zip" in habits:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            archive.writestr("weights", weights)
        weights = buffer.getvalue()
    if "folder" in habits:
        os.makedirs(path, exist_ok=True)
        after_write()
        write_in_parts(f"{path}/weights", weights)
    elif "renames" in habits:
        write_in_parts(f"{path}.tmp", weights)
        os.replace(f"{path}.tmp", path)
        after_write()
    else:
        write_in_parts(path, weights)


def load(path):
    if os.path.isdir(path):
        path = f"{path}/weights"
    if zipfile.is_zipfile(path):
        return json.loads(zipfile.ZipFile(path).read("weights"))
    with open(path) as file:
        return json.load(file)


def train():
    os.makedirs(out, exist_ok=True)
    checkpoint = arg("--load")
    if not checkpoint and "resumes_itself" in habits:
        checkpoint = max((f"{out}/{name}" for name in os.listdir(out) if name.endswith(".pt")), default=None)
    trained = load(checkpoint)["trained"] if checkpoint else 0
    log = Log(out)
    while trained <= LAST:
        trained += 1
        time.sleep(0.015)
        log.scalar(trained - 1, x * trained)
        after_write()
        if trained % 4 == 0 and trained <= LAST:
            save(trained)
    save(trained)
    if "evaluates" in habits:
        time.sleep(0.1)
        log.scalar(LAST, x * trained, "evaluation")
        after_write()
    note("end", score=x * trained, trained=trained, writes=writes)


if __name__ == "__main__":
    sys.exit(train())
