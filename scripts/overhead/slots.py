"""How busy the slots are, and how soon."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from statistics import median

import psutil

from overhead.harness import PROGRAM, RUN, TRAINER, Row, Scratch

_SAVING_TRAINER = Path(__file__).parents[2] / "tests/support/saving_trainer.py"


def grid(root: Path) -> Iterator[Row]:
    ours, floor, stock = (Scratch(root / name) for name in ("ours", "xargs", "stock"))
    ours.write_sweep(1, {"x": {"int": [1, 40]}}, strategy="grid", max_concurrent=2)
    ours.run(RUN)
    floor.run(["xargs", "-P2", "-n1", *TRAINER, "seconds=1", f"ledger={floor.ledger}"], input="x=1\n" * 40)
    stock.run([*PROGRAM, "stock_tune", "40", *TRAINER, "seconds=1", f"ledger={stock.ledger}"])
    for name, scratch, goal in (("", ours, "<= 1.10"), ("the same on stock Tune: ", stock, "")):
        detail = f"{scratch.span():.1f} s, xargs {floor.span():.1f} s"
        yield Row(f"{name}40 one-second runs on 2 slots / xargs", scratch.span() / floor.span(), goal, detail)


def auto(root: Path) -> Iterator[Row]:
    ours = Scratch(root)
    ours.write_sweep(
        3, {"x": {"uniform": [0, 1]}, "y": {"uniform": [0, 1]}}, num_samples=100, max_concurrent=4, seed_arg="--seed"
    )
    ours.run(RUN)
    share = ours.busy_share(4, ours.times("start")[0], ours.times("exit")[-1])
    yield Row(
        "share of 4 slots busy, 100 three-second runs under auto", share, ">= 0.90", f"{ours.span():.0f} s in all"
    )


def continuation(root: Path) -> Iterator[Row]:
    """Each of 20 runs is preempted once, half way, on one slot."""
    scratch = Scratch(root)
    trainer = {
        "length": "{--last}",
        "checkpoints": "out/policy-{step}.weights",
        "resume_args": ["--load", "{checkpoint}"],
    }
    scratch.write_sweep(
        0,
        {"x": {"int": [1, 20]}, "delay": 0.01, "dies_at": 55},
        command=[sys.executable, str(_SAVING_TRAINER)],
        runner_args={"--last": 99},
        trainer=trainer,
        strategy="grid",
        max_concurrent=1,
    )
    scratch.run(RUN)
    gaps: dict[bool, list[float]] = {True: [], False: []}
    for before, entry in pairwise(map(json.loads, scratch.ledger.read_text().splitlines())):
        if entry["event"] == "start":
            gaps["--load" in entry["argv"]].append(1000 * (entry["time"] - before["time"]))
    across, between = median(gaps[True]), median(gaps[False])
    work = "a slot's idle time across a continuation / between fresh runs"
    yield Row(work, across / between, "<= 1.5", f"{across:.0f} ms, {between:.0f} ms")


def start(root: Path) -> Iterator[Row]:
    ours, peers, our_bytes, peer_bytes = [], [], [], []
    for number in range(3):
        scratch = Scratch(root / str(number))
        scratch.write_sweep(60, {"x": {"uniform": [0, 1]}}, num_samples=1, runner_args={"--max_iterations": 600})
        began = time.time()
        with scratch.background(RUN) as driver:
            scratch.wait_for_starts(1, driver)
            ours.append(scratch.times("start")[0] - began)
            time.sleep(2)
            our_bytes += [process.memory_info().rss for process in _workers(driver)]
        began = time.time()
        trial = json.loads(scratch.run([*PROGRAM, "trivial_trial"]))
        peers.append(trial["began"] - began)
        peer_bytes.append(trial["bytes"])
    detail = f"{median(ours):.1f} s, bare {median(peers):.1f} s"
    yield Row("command to first trainer / ray.init and a trivial trial", median(ours) / median(peers), "<= 1.1", detail)
    detail = f"{median(our_bytes) / 2**20:.0f} MiB, trivial {median(peer_bytes) / 2**20:.0f} MiB"
    yield Row("a worker's memory / a trivial Trainable's", median(our_bytes) / median(peer_bytes), "<= 1.15", detail)


def many(root: Path) -> Iterator[Row]:
    scratch, slots = Scratch(root), 32
    began = time.time()
    bare = float(scratch.run([*PROGRAM, "bare_actors", str(slots)])) - began
    scratch.write_sweep(10, {"x": {"int": [1, 10_000]}}, strategy="grid", max_concurrent=slots)
    began = time.time()
    with scratch.background(RUN) as driver:
        while len(scratch.times("start")) - len(scratch.times("exit")) < slots:
            scratch.wait_for_starts(len(scratch.times("start")) + 1, driver)
        full = scratch.times("start")[-1]
        time.sleep(30)
    yield Row(
        "32 slots all full / 32 bare actors ready",
        (full - began) / bare,
        "<= 1.0",
        f"{full - began:.1f} s, bare {bare:.1f} s",
    )
    yield Row(
        "share of them busy from then on",
        scratch.busy_share(slots, full, full + 30),
        ">= 0.95",
        "ten-second runs, for 30 s",
    )


def _workers(driver: psutil.Process) -> list[psutil.Process]:
    return [process for process in driver.children(recursive=True) if "Trainable" in "".join(process.cmdline()[:1])]
