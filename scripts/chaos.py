"""Kill a sweep's driver, workers, raylet and trainers at random moments, then check that it told the truth.

    scripts/loopback-only python scripts/chaos.py [--kills 100] [--seed 0] [--continue_runs off]

The trainer's true score is its `x`. It saves 20 checkpoints, and keeps its own ledger of every step that it trains.
Exit code 1 means that a run was lost, repeated or misreported, that a process was left behind, that a byte of the
project changed, or that a tenth of the training was repeated in spite of the checkpoints.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import psutil

from isaac_tune import read_result
from isaac_tune.store.journal import read_journal

TRAINER = Path(__file__).resolve().parent.parent / "tests" / "support" / "saving_trainer.py"
VICTIMS = {"trainer": 7, "worker": 6, "keeper": 2, "driver": 3, "driver, politely": 1, "raylet": 1}
STEPS = 100
MOST_REPEATED = 0.1
PROFILE = {"length": "{--last}", "checkpoints": "out/policy-{step}.weights", "resume_args": ["--load", "{checkpoint}"]}
KILLS_PER_SWEEP = 20
STRAY_SECONDS = 15


class Sweep:
    def __init__(self, folder: Path, runs: int, continue_runs: str) -> None:
        self.folder, self.runs = folder, runs
        self.killed_trainers: set[int] = set()
        self.driver: psutil.Popen | None = None
        self.seen: set[psutil.Process] = set()
        self.strays = 0
        hydra_args = {
            "x": {"int": [1, runs]},
            "delay": 0.012,
            "every": STEPS // 20,
            "habits": "daemon",
            "ledger": str(folder / "ledger"),
        }
        hydra_args["overwrites"] = "checkpoints/best.pt"
        settings = {"command": [sys.executable, str(TRAINER)], "runner_args": {"--last": STEPS - 1}}
        settings |= {"trainer": PROFILE, "score": "last", "continue_runs": continue_runs}
        settings |= {"hydra_args": hydra_args, "metric": "reward", "strategy": "grid", "max_concurrent": 2}
        folder.mkdir()
        (folder / "sweep.yaml").write_text(json.dumps(settings))
        (folder / "checkpoints").mkdir()
        (folder / "checkpoints/best.pt").write_text("the user's own model")
        (folder / "dataset.bin").write_bytes(bytes(20 * 2**20))  # too large to be copied
        self.project_before = self.project_files()

    def project_files(self) -> dict[Path, bytes | None]:
        ours = ("out", "ledger", "driver.log")
        paths = (path for path in self.folder.rglob("*") if path.relative_to(self.folder).parts[0] not in ours)
        return {path: path.read_bytes() if path.is_file() else None for path in paths}

    def entries(self, *events: str) -> list[dict[str, Any]]:
        ledger = self.folder / "ledger"
        lines = ledger.read_text().split("\n")[:-1] if ledger.exists() else []
        return [entry for entry in map(json.loads, lines) if entry["event"] in events]

    def keep_running(self) -> bool:
        """Start the same command again if need be. False once the sweep has finished."""
        if self.driver and self.driver.poll() is None:
            return True
        if self.driver:
            self.count_strays()
            if self.driver.returncode == 0:
                return False
        command = [sys.executable, "-m", "isaac_tune", "run", "--cfg_file", "sweep.yaml", "--output_dir", "out"]
        with (self.folder / "driver.log").open("a") as log:
            self.driver = psutil.Popen(command, cwd=self.folder, stdout=log, stderr=subprocess.STDOUT)
        return True

    def own_processes(self, event: str) -> list[psutil.Process]:
        """A process id counts only while it still names a process in this sweep's folder."""
        found = []
        for entry in self.entries(event):
            with contextlib.suppress(psutil.Error):
                if (process := psutil.Process(entry["pid"])).cwd().startswith(str(self.folder)):
                    found.append(process)
        return found

    def candidates(self, victim: str) -> list[psutil.Process]:
        assert self.driver
        family = self.driver.children(recursive=True)
        trainers = self.own_processes("start")
        keepers = [
            parent for trainer in trainers if (parent := trainer.parent()) and "keeper.py" in str(parent.cmdline())
        ]
        self.seen.update(family, keepers)
        return {
            "trainer": trainers,
            "keeper": keepers,
            "worker": [process for process in family if "Trainable" in "".join(process.cmdline()[:1])],
            "raylet": [process for process in family if process.name() == "raylet" and trainers],
        }.get(victim, [self.driver])

    def kill(self, victim: str, chance: random.Random) -> bool:
        with contextlib.suppress(psutil.Error, IndexError):
            process = chance.choice(self.candidates(victim))
            process.send_signal(signal.SIGTERM if victim == "driver, politely" else signal.SIGKILL)
            if victim == "trainer":
                self.killed_trainers.add(process.pid)
            return True
        return False

    def count_strays(self) -> None:
        def alive() -> list[psutil.Process]:
            found = []
            for process in (*self.seen, *self.own_processes("start"), *self.own_processes("daemon")):
                with contextlib.suppress(psutil.Error):
                    found += [process] * (process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
            return found

        deadline = time.monotonic() + STRAY_SECONDS
        while alive() and time.monotonic() < deadline:
            time.sleep(0.1)
        for stray in alive():
            self.strays += 1
            print(f"stray: {stray}")
            stray.kill()

    def audit(self) -> Counter[str]:
        result = read_result(self.folder / "out")
        curves = {run.id: run.curve for run in read_journal(self.folder / "out/journal.jsonl").runs.values()}
        pid_of_run = {Path(entry["cwd"]).parent.name: entry["pid"] for entry in self.entries("start")}
        finished = Counter(entry["x"] for entry in self.entries("end") if entry["pid"] not in self.killed_trainers)
        faults: Counter[str] = Counter(lost=0, repeated=0, misreported=0, strays=self.strays)
        faults["project_files_changed"] = len(self.project_before.items() ^ self.project_files().items())
        for x in range(1, self.runs + 1):
            runs = [run for run in result.runs if run.params["x"] == x]
            final = [run for run in runs if run.outcome != "interrupted"]
            given_up = sum("worker" in str(run.reason) or "outside" in str(run.reason) for run in runs) > 2
            is_completed = any(run.outcome == "completed" for run in final)
            faults["lost"] += (not final and not given_up) or (finished[x] > 0 and not is_completed)
            faults["repeated"] += len(final) > 1 or finished[x] > 1
            for run in final:
                is_true_score = run.outcome == "completed" and (run.score, run.last_step) == (x, STEPS - 1)
                is_true_score &= [round(value / x * STEPS) for value in curves[run.id].values] == [*range(1, STEPS + 1)]
                is_true_crash = run.outcome == "crashed" and pid_of_run.get(run.id) in self.killed_trainers
                faults["misreported"] += not (is_true_score or is_true_crash)
        best = max(run.score or 0 for run in result.runs if run.outcome == "completed")
        faults["misreported"] += result.best is None or result.best.score != best
        return faults

    def training(self) -> Counter[str]:
        steps = [(entry["x"], entry["step"]) for entry in self.entries("step")]
        continued = sum(run.continued is not None for run in read_result(self.folder / "out").runs)
        return Counter(steps=len(steps), repeated=len(steps) - len(set(steps)), continuations=continued)


def torment(sweep: Sweep, kills: int, chance: random.Random) -> Counter[str]:
    done: Counter[str] = Counter()
    victim = None
    while sweep.keep_running():
        time.sleep(chance.uniform(0.05, 3.0) if victim is None else chance.uniform(0.05, 0.5))
        # Five like crashes before any completion would rightly fail the sweep.
        if done.total() < kills and len(sweep.entries("end")) > 2:
            victim = victim or chance.choices(list(VICTIMS), list(VICTIMS.values()))[0]
            if sweep.kill(victim, chance):
                done[victim] += 1
                victim = None
    return done


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--continue_runs", choices=("on", "off"), default="on")
    options = parser.parse_args()
    chance, root = random.Random(options.seed), Path(tempfile.mkdtemp(prefix="chaos-")).resolve()
    kills: Counter[str] = Counter()
    faults: Counter[str] = Counter()
    training: Counter[str] = Counter()
    sweeps = runs = 0
    while (left := min(KILLS_PER_SWEEP, options.kills - kills.total())) > 0:
        sweeps += 1
        sweep = Sweep(root / str(sweeps), 6 + 2 * left, options.continue_runs)
        kills.update(torment(sweep, left, chance))
        faults.update(sweep.audit())
        training.update(sweep.training())
        runs += sweep.runs
    repeated = training["repeated"] / training["steps"]
    report = {"kills": kills, "sweeps": sweeps, "configurations": runs, **faults}
    report |= {"continuations": training["continuations"], "training_repeated": round(repeated, 4), "folder": str(root)}
    print(json.dumps(report))
    return 1 if faults.total() or (options.continue_runs == "on" and repeated >= MOST_REPEATED) else 0


if __name__ == "__main__":
    sys.exit(main())
