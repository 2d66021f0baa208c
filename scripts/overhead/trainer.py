"""A trainer that only sleeps and logs, and notes when it starts and exits."""

import os
import random
import signal
import sys
import time

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "..", "..", "tests", "support"))

from trainer_kit import Log, scalar_record

started = time.time()
flags = dict(zip(sys.argv[1:], sys.argv[2:], strict=False))
given = dict(word.partition("=")[::2] for word in sys.argv[1:])
steps, seconds, x = int(flags.get("--max_iterations", 10)), float(given["seconds"]), float(given.get("x", 0.5))


def note(event: str, when: float) -> None:
    with open(given["ledger"], "a") as ledger:
        ledger.write(f"{event} {when} {os.getpid()}\n")


def stop(*_: object) -> None:
    note("exit", time.time())
    os._exit(0)


note("start", started)
signal.signal(signal.SIGTERM, stop)
log, chance = Log(f"logs/{os.getpid()}"), random.Random(f"{flags.get('--seed')}/{x}")
luck = chance.gauss(0, 0.05)
for step in range(steps):
    time.sleep(max(0.0, started + seconds * (step + 1) / steps - time.time()))
    reward = time.time() - float(given["since"]) if "since" in given else (luck - abs(x - 0.7) + 1) * step / steps
    others = (scalar_record(f"Loss/other_{tag}", step, 0.0) for tag in range(int(given.get("tags", 1)) - 1))
    log.write(b"".join(others) + scalar_record("reward", step, reward))
stop()
