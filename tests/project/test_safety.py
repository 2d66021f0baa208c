"""Whatever the project holds and whatever the trainer writes to, the project stays byte for byte the same."""

import ast
import os
import subprocess
import sys

import pytest

from tests.support.helpers import ROOT, SUPPORT

pytestmark = pytest.mark.slow

SEEDS = int(os.environ.get("ISAAC_TUNE_TEST_PROJECTS", 12))


@pytest.mark.parametrize(("user", "first_seed"), [(0, 0), (1000, 1000)], ids=["root", "another user"])
def test_no_write_reaches_a_random_project(tmp_path, user, first_seed):
    is_that_user = (os.geteuid() == 0) == (user == 0)
    become = [] if is_that_user else ["unshare", f"--map-user={user}", f"--map-group={user}"]
    if subprocess.run([*become, "true"]).returncode:
        pytest.skip("needs user namespaces")
    seeds = map(str, range(first_seed, first_seed + SEEDS))
    command = [*become, sys.executable, "-m", "tests.support.hostile_project", tmp_path, *seeds]
    environment = os.environ | {"PYTHONPATH": str(SUPPORT)}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout + done.stderr
    sweeps = [ast.literal_eval(line.partition(" ")[2]) for line in done.stdout.splitlines()]
    started = [writes for writes in sweeps if writes is not None]
    assert len(started) >= SEEDS / 2
    assert all(len(writes) == 2 and min(writes) >= 5 for writes in started)
