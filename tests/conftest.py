import os
import secrets
import signal
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from isaac_tune import Sweep, read_result
from isaac_tune.model import Limits, RunResult
from isaac_tune.process.signals import StopRequest
from isaac_tune.report.live import LineDisplay
from isaac_tune.run.monitor import RunMonitor
from isaac_tune.run.spec import RunSpec
from isaac_tune.store.paths import RunFolder, SweepFolder
from isaac_tune.sweep.driver import Driver
from isaac_tune.sweep.session import Invocation, open_session
from isaac_tune.trainers.arguments import Arguments
from isaac_tune.trainers.resolution import resolve
from tests.support.held_sweep import HeldSweep
from tests.support.helpers import (
    SAVING_PROFILE,
    SAVING_TRAINER,
    SUPPORT,
    HurriedClock,
    fake_sweep,
    reward_trainer,
    wait_until,
)
from tests.support.pools import MemoryPool, ThreadPool
from tests.support.ray_cluster import RayCluster

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """Keeps every Ray that a test starts on the loopback, and away from the developer's own."""
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")  # so Ray asks no cloud where it runs
    (home / ".ray").mkdir(mode=0o700)
    (home / ".ray" / "auth_token").write_text(secrets.token_hex(16))
    (home / ".ray" / "auth_token").chmod(0o600)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_USAGE_STATS_REPORT_URL", "http://127.0.0.1:9/")
        patch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        for name in ("RAY_ADDRESS", "PYTHONUNBUFFERED", "OMP_NUM_THREADS"):
            patch.delenv(name, raising=False)
        yield home


@pytest.fixture(scope="session", autouse=True)
def ordinary_signals():
    """Under `nohup` or `&`, commands would inherit that these are ignored. A handler is not inherited."""
    for number in (signal.SIGHUP, signal.SIGINT):
        if signal.getsignal(number) is signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The user's project, as the current directory."""
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def start_script(project, tmp_path):
    """Start a few lines of Python as a trainer, under the real monitor."""
    count = iter(range(1, 100))

    def start(source, *arguments, metric="reward", wrapper=(), options=None, trainer=None, **limits):
        number = next(count)
        script = tmp_path / f"trainer{number}.py"
        script.write_text(
            "import os, signal, subprocess, sys, time\nfrom trainer_kit import *\n" + textwrap.dedent(source)
        )
        argv = [*wrapper, sys.executable, str(script), *map(str, arguments)]
        return RunMonitor(
            RunSpec(
                Arguments.parse(argv),
                RunFolder(tmp_path / "runs" / str(number)),
                project,
                resolve(argv, trainer),
                metric=metric,
                limits=Limits(**{"startup": 60.0, "trusts_length": "exit_grace" in limits} | limits),
                environment={"PYTHONPATH": str(SUPPORT)},
                **{"score": "last"} | (options or {}),
            ),
            lambda: HurriedClock(tmp_path / "runs" / str(number) / "work"),
        )

    return start


@pytest.fixture
def finish():
    def finish(*monitors):
        while not all(isinstance(report, RunResult) for report in [monitor.poll() for monitor in monitors]):
            for monitor in monitors:
                monitor.wait(0.03)
        results = [monitor.poll() for monitor in monitors]
        return results if len(results) > 1 else results[0]

    return finish


@pytest.fixture
def run_script(start_script, finish):
    return lambda *arguments, **options: finish(start_script(*arguments, **options))


@pytest.fixture
def judge_script(start_script, finish, tmp_path):
    """As `run_script`, but unwatched until it exits, hangs or settles, so that a slow machine passes no limit early."""

    def judge(*arguments, **options):
        monitor = start_script(*arguments, **options)
        wait_until(lambda: monitor.has_exited or (tmp_path / "runs/1/work/settled").exists())
        return finish(monitor)

    return judge


@pytest.fixture
def sweep(project, request):
    """Run or resume a sweep of the fake trainer in `project/out`, on threads instead of Ray."""
    pool_type = MemoryPool if request.node.get_closest_marker("in_memory") else ThreadPool

    def run(hydra_args, slots=2, observers=(), stop=None, folder="out", update_code=False, **settings):
        folder, stop = SweepFolder.at(folder), stop or StopRequest()
        settings = Sweep(**fake_sweep(hydra_args, **settings))
        with open_session(settings, folder, Path.cwd(), stop, Invocation(update_code)) as session:
            print(*session.news, sep="\n")
            driver = Driver(session, LineDisplay(sys.stdout), stop, observers)
            for observer in observers:
                observer.sweep_started(session.state)
            driver.run(pool_type(slots))
            driver.finish()
            for observer in observers:
                observer.sweep_ended()
        return read_result(folder.root)

    return run


@pytest.fixture
def held_sweep(sweep, ledger):
    """A sweep in the background, whose runs wait half way until it is released."""
    with ThreadPoolExecutor(1) as background:
        held = HeldSweep(sweep, ledger, background)
        yield held
        held.stop.ask()


@pytest.fixture
def script_sweep(sweep, project):
    """A sweep of a few lines of Python, which are the project's own train.py."""

    def run(source, hydra_args, **settings):
        head = "import os, signal, sys, time\nfrom trainer_kit import *\nx = arg('x', '0')\n"
        (project / "train.py").write_text(head + textwrap.dedent(source))
        usual = {"command": [sys.executable, "train.py"], "env": {"PYTHONPATH": str(SUPPORT)}, "slots": 1}
        return sweep(hydra_args, **usual | settings)

    return run


@pytest.fixture
def reward_sweep(sweep):
    """A sweep of the trainer that logs reward terms."""

    def run(hydra_args, library="rsl_rl", **settings):
        return sweep(hydra_args, **{"command": reward_trainer(library), "metric": None} | settings)

    return run


@pytest.fixture
def ledger(tmp_path):
    return tmp_path / "ledger"


@pytest.fixture
def saving_sweep(sweep, ledger):
    """A sweep of the trainer that goes on from checkpoints. It ends at step 99."""

    def run(hydra_args, profile=None, **settings):
        usual = {"command": SAVING_TRAINER, "runner_args": {"--last": 99}, "trainer": SAVING_PROFILE | (profile or {})}
        return sweep(hydra_args | {"ledger": str(ledger)}, **usual | {"slots": 1} | settings)

    return run


@pytest.fixture(scope="session")
def ray_cluster(private_home):
    """Two nodes with two CPUs each; the second also has two logical GPUs."""
    cluster = RayCluster("--num-cpus=2", "--num-gpus=0")
    try:
        cluster.add_node("--num-cpus=2", "--num-gpus=2")
        yield cluster
    finally:
        cluster.close()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"ray_cluster", "browser"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)
        if item.get_closest_marker("isaac_lab") and not os.environ.get("ISAAC_TUNE_TEST_ISAAC_LAB"):
            item.add_marker(pytest.mark.skip(reason="opt-in: needs real Isaac Lab; see docs/development.md"))
