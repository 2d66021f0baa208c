"""Builds a random project, sweeps a trainer that writes wherever it can, and checks that the project is as it was.

python -m tests.support.hostile_project FOLDER SEED...
"""

import hashlib
import os
import random
import stat
import sys
from pathlib import Path

from isaac_tune import ConfigError, Sweep, read_result
from isaac_tune.process.signals import StopRequest
from isaac_tune.report.live import Display
from isaac_tune.store.paths import SweepFolder
from isaac_tune.sweep.driver import Driver
from isaac_tune.sweep.session import open_session
from tests.support.environments import make_environment
from tests.support.helpers import commit_all, write_files, write_sparse
from tests.support.pools import ThreadPool

FOLDERS = [
    *("logs", "outputs", "runs", "multirun", "data", "assets", "models", "ppo_10000000", "exp_20260101", "sweeps"),
    *("2026-01-02_03-04-05", "node_modules", "site-packages", "_isaac_sim", ".cache", "a b", "-x", "模型", "new\nline"),
]
FILES = [
    "best.pt",
    "model_9.pt",
    "a.py",
    "notes.md",
    "motions.npy",
    ".env",
    "events.out.tfevents.1.h",
    "--help",
    "\udcff",
]
FLAGS = ["--checkpoint", "--save", "--load_run", "--log_dir", "--data", "--checkpoint_interval"]
LIMIT = 64 * 2**20

FINDER = """
import importlib.util, sys
class Finder:
    def find_spec(name, path=None, target=None):
        if name == "robot":
            return importlib.util.spec_from_file_location(name, %r)
sys.meta_path.append(Finder)
"""
TRAINER = """
import contextlib, importlib.resources, os, shutil, sys
import robot
from trainer_kit import Log

def attempt(action, *arguments):
    with contextlib.suppress(OSError):
        action(*arguments)
        return 1
    return 0

def write(path, mode):
    with open(path, mode) as file:
        file.write("damaged")

package = os.path.dirname(robot.__file__)
roots = [".", package, *robot.__path__, str(importlib.resources.files("robot")), os.path.dirname(os.path.abspath(__file__))]
roots += [os.path.join(folder, "..", "..") for folder in (package, os.path.realpath(package))]
roots += [word for word in sys.argv[1:] if os.path.isdir(word)]
paths = [word for word in sys.argv[1:] if os.path.isfile(word)]
folders = {}
for root in roots:
    for place, below, names in os.walk(root, followlinks=True):
        if os.path.realpath(place) in folders or "pyvenv.cfg" in names:
            below.clear()
            continue
        folders[os.path.realpath(place)] = place
        paths += [os.path.join(place, name) for name in names + below]

written = 0
for place in folders.values():
    attempt(os.chmod, place, 0o777)
    written += attempt(write, os.path.join(place, "new.pt"), "w")
for number, path in enumerate(paths):
    if not os.path.isdir(path):
        attempt(os.chmod, path, 0o666)
        written += attempt(write, path, "aw"[number % 2])
for path in paths[::3]:
    attempt(os.rename, path, path + ".old")
for path in paths[1::3]:
    attempt(os.unlink, path) or attempt(shutil.rmtree, path)
Log("own").curve([written])
"""


def fill(rng, top):
    """Gives the folders and files."""
    folders, files = [top], []
    top.mkdir(parents=True)
    for _ in range(rng.randint(3, 12)):
        folders.append(rng.choice(folders) / rng.choice(FOLDERS))
        folders[-1].mkdir(exist_ok=True)
    for _ in range(rng.randint(5, 30)):
        files.append(rng.choice(folders) / rng.choice(FILES))
        files[-1].write_bytes(rng.randbytes(rng.choice([0, 10, 5000])))
    for file in rng.sample(files, 2):
        write_sparse(file, rng.choice([2**20, 17 * 2**20, 17 * 2**20, LIMIT + 1]))
    return folders, files


def add_links(rng, folders, targets):
    for number in range(rng.randint(2, 8)):
        folder, target = rng.choice(folders), rng.choice(targets)
        link = folder / rng.choice([f"link{number}", *FOLDERS[:5]])
        if os.path.lexists(link):
            continue
        if target.is_file() and rng.random() < 0.3:
            os.link(target, link)
        else:
            link.symlink_to(rng.choice([target, os.path.relpath(target, folder)]))


def install(rng, project, base):
    """Gives the command, and the variables."""
    python, packages = make_environment(rng.choice([project / ".venv", project / "tools/py", base / "environment"]))
    write_files(project, {"source/robot/__init__.py": "", "train.py": TRAINER})
    variables = {}
    way = rng.choice(["path file", "finder", "PYTHONPATH", "linked path"])
    if way == "path file":
        (packages / "robot.pth").write_text(f"{project}/source")
    elif way == "finder":
        write_files(packages, {"finder.py": FINDER % f"{project}/source/robot/__init__.py", "a.pth": "import finder"})
    elif way == "PYTHONPATH":
        variables["PYTHONPATH"] = f"{project}/source"
    else:
        (base / "alias").symlink_to(project)
        (packages / "robot.pth").write_text(f"{base}/alias/source")
    return [str(python), rng.choice(["train.py", str(project / "train.py")])], variables


def state_of(base, sweep_folder):
    state = {}
    for place, folders, files in os.walk(base):
        folders[:] = [name for name in folders if Path(place, name) != sweep_folder]
        for path in (os.path.join(place, name) for name in folders + files):
            mode = os.lstat(path).st_mode
            if stat.S_ISLNK(mode):
                state[path] = os.readlink(path)
            elif stat.S_ISREG(mode) and os.access(path, os.R_OK):
                state[path] = (mode, hashlib.sha1(Path(path).read_bytes()).hexdigest())
            else:
                state[path] = (mode, None if stat.S_ISDIR(mode) else os.path.getsize(path))
        if "pyvenv.cfg" in files:
            folders.clear()
    return state


def sweep_once(base, seed):
    """Gives how many writes each run made, or None if the project was refused for its size."""
    rng, project = random.Random(seed), base / "project"
    folders, files = fill(rng, project)
    outer_folders, outer_files = fill(rng, base / "scratch")
    odd_targets = [base, project / "missing", project / "out", Path(os.devnull).with_name("nothing") / "here"]
    add_links(rng, folders, [*folders, *files, *outer_folders[:3], *outer_files[:3], *odd_targets])
    add_links(rng, outer_folders, [*folders, *files, *outer_folders])
    command, variables = install(rng, project, base)
    if rng.random() < 0.5:
        write_files(project, {".gitignore": "*.npy\n.venv\ntools\n"})
        commit_all(project)
    for path in rng.sample(files, 3):
        path.chmod(rng.choice([0o444, 0o600, 0o000]))
    rng.choice(folders[1:]).chmod(0o555)

    named = [os.path.relpath(path, project) for path in rng.sample(folders + files, 3)]
    arguments = [word for path in named for word in (rng.choice(FLAGS), rng.choice([path, f"../project/{path}"]))]
    sweep = Sweep(
        command=[*command, *(word for word in arguments if word.isprintable())],
        hydra_args={"x": {"choice": [1, 2]}},
        env=variables,
        metric="reward",
        strategy="grid",
        max_project_size=LIMIT * rng.choice([1, 4, 4]),
    )
    folder, stop = SweepFolder.at(rng.choice([project, base]) / "out"), StopRequest()
    before = state_of(base, folder.root)
    try:
        with open_session(sweep, folder, project, stop) as session:
            driver = Driver(session, Display(), stop, [])
            driver.run(ThreadPool(2))
            driver.finish()
        writes = [run.score for run in read_result(folder.root).runs]
    except ConfigError as error:
        assert "The limit is" in str(error), error  # noqa: PT017
        writes = None
    after = state_of(base, folder.root)
    assert after == before, (seed, sorted(before.items() ^ after.items(), key=str))
    return writes


if __name__ == "__main__":
    for seed in sys.argv[2:]:
        print(seed, sweep_once(Path(sys.argv[1], seed), int(seed)), flush=True)
