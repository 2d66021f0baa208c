"""However the project is installed, a run imports its own copy."""

import os
import shutil
import subprocess
import sys

import pytest

from isaac_tune import ConfigError, Sweep, SweepFailedError, run_sweep
from tests.support.environments import install_editable, make_environment
from tests.support.helpers import SUPPORT, After, contents, outcomes, write_files

TRAINER = """
    import yaml, robot.env
    folder = os.path.dirname(robot.__file__)
    open(os.path.join(folder, "model.pt"), "w").write(str(x))
    Log().curve([robot.env.GAIN * yaml.safe_load(open(os.path.join(folder, "agent.yaml")))["lr"]])
"""
SETUP = "from setuptools import setup; setup(name='robot', version='1', packages=['robot'], package_data={'': ['*.yaml']}, package_dir=%r)"
LAUNCHER = (
    '#!/bin/bash\nexport LAB="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"\nshift\nexec "$LAB/.venv/bin/python" "$@"'
)
THREE = {"x": {"choice": [1, 2, 3]}}


def write_package(folder):
    write_files(folder, {"__init__.py": "", "env.py": "GAIN = 2", "agent.yaml": "lr: 0.001"})


@pytest.mark.parametrize(
    "install",
    ["path file", "finder", "strict", "isaaclab.sh", "PYTHONPATH", "env", "parent on the path", "link", "container"],
)
def test_runs_import_their_copy_get_searched_files_and_miss_the_edit(script_sweep, project, tmp_path, install):
    python, packages = make_environment(project / ".venv")
    place, settings = "source/robot", {"command": [".venv/bin/python", "train.py"], "env": {}}
    source = TRAINER
    if install == "link":
        (tmp_path / "checkout").mkdir()
        (project / "source").symlink_to(tmp_path / "checkout")
    write_package(project / place)
    if install in ("path file", "strict", "isaaclab.sh", "container"):
        write_files(project, {"setup.py": SETUP % {"": "source"}, "isaaclab.sh": LAUNCHER})
        install_editable(python, project, *["-Ceditable_mode=strict"] * (install == "strict"))
    if install == "finder":
        place = "source/renamed"
        (project / "source/robot").rename(project / place)
        write_files(project, {"setup.py": SETUP % {"robot": place}})
        install_editable(python, project)
        assert list(packages.glob("__editable__*finder.py"))
    if install == "isaaclab.sh":
        (project / "isaaclab.sh").chmod(0o755)
        settings["command"] = "./isaaclab.sh -p train.py"
    if install in ("PYTHONPATH", "link"):
        settings["env"] = {"PYTHONPATH": str((project / "source").resolve())}
    if install == "env":
        settings["command"] = ["env", f"PYTHONPATH={project}/source", str(python), "train.py"]
    if install == "container":
        settings["container"] = "env -i"
    if install == "parent on the path":
        (packages / "parent.pth").write_text(str(tmp_path))
        source = TRAINER.replace(
            "import yaml, robot.env", "import yaml, project.source.robot.env; robot = project.source.robot"
        )

    before = contents(project / "source")
    files = {f"{place}/agent.yaml": {"lr": {"choice": [10, 100]}}}

    def edit():
        assert contents(project / "source") == before
        shutil.rmtree(project / place)

    result = script_sweep(source, {}, files=files, observers=[After(1, edit)], **settings)
    assert ([run.score for run in result.runs], result.warnings) == ([20, 200], [])
    assert result.best.checkpoint.is_relative_to(result.runs[1].dir / "work")


@pytest.mark.skipif(subprocess.run(["sh", "-c", "unshare -rm true"]).returncode != 0, reason="needs a mount namespace")
def test_project_that_a_container_mounts_elsewhere_is_recognised(script_sweep, project, tmp_path):
    python, packages = make_environment(tmp_path / "image")
    write_package(project / "source/robot")
    (tmp_path / "workspace").mkdir()
    (packages / "robot.pth").write_text(f"{tmp_path}/workspace/source")
    container = ["unshare", "-rm", "sh", "-c", f'mount --bind {project} {tmp_path}/workspace && exec "$@"', "sh"]
    script_sweep(TRAINER, {}, container=container, command=[str(python), "train.py"], env={})
    assert sorted(os.listdir(project / "source/robot")) == ["__init__.py", "agent.yaml", "env.py"]


def test_users_own_sitecustomize_still_runs(script_sweep, tmp_path):
    write_files(tmp_path, {"site/sitecustomize.py": "GAIN = 5"})
    variables = {"PYTHONPATH": f"{SUPPORT}:{tmp_path}/site"}
    assert script_sweep("Log().curve([sys.modules['sitecustomize'].GAIN])", {}, env=variables).best.score == 5


@pytest.mark.parametrize("start", ["{python} -I train.py", "sh -c 'export PYTHONPATH=/opt; {python} train.py'"])
@pytest.mark.parametrize("is_installed", [True, False])
def test_python_that_shuts_our_hook_out_stops_the_sweep_only_if_it_matters(
    script_sweep, project, tmp_path, start, is_installed
):
    python, packages = make_environment(tmp_path / "environment")
    write_package(project / "source/robot")
    (packages / "robot.pth").write_text(f"{project}/source" * is_installed)
    settings = {"command": start.format(python=python), "env": {}}
    source = "Log().curve([1] * 10, delay=0.2)"
    if is_installed:
        with pytest.raises(ConfigError, match="imports your project itself"):
            script_sweep(source, {}, **settings)
    else:
        assert script_sweep(source, {}, **settings).best.score == 1


@pytest.fixture
def sweep_on_outside_package(script_sweep, tmp_path):
    write_package(tmp_path / "lab/robot")
    variables = {"PYTHONPATH": f"{SUPPORT}:{tmp_path}/lab", "PYTHONDONTWRITEBYTECODE": "1"}
    source = "import robot.env; Log().curve([x * robot.env.GAIN])"
    return lambda **settings: script_sweep(source, THREE, env=variables, **settings)


@pytest.mark.parametrize(("name", "text"), [("env.py", "GAIN = 3"), ("agent.yaml", "lr: 1")])
def test_change_of_an_outside_package_is_named_until_the_earlier_runs_are_set_aside(
    sweep_on_outside_package, tmp_path, capsys, name, text
):
    result = sweep_on_outside_package(observers=[After(1, lambda: write_files(tmp_path / "lab/robot", {name: text}))])
    assert "run 0002: the package robot has changed" in capsys.readouterr().out
    (warning,) = result.warnings
    assert warning.startswith("A package outside the project changed before run 0002: robot.")
    assert not [text for text in sweep_on_outside_package(set_aside_before=2).warnings if "package" in text]


def test_resume_names_an_outside_package_and_update_code_takes_it_for_new_code(
    sweep_on_outside_package, tmp_path, capsys
):
    sweep_on_outside_package(num_samples=1)
    write_files(tmp_path / "lab/robot", {"env.py": "GAIN = 1"})
    sweep_on_outside_package(num_samples=1)
    assert "differs from it now: the package robot." in capsys.readouterr().out
    for _ in range(2):
        assert [run.score for run in sweep_on_outside_package(update_code=True).runs] == [1, 2, 3]


def test_outside_package_that_breaks_costs_no_configuration(sweep_on_outside_package, tmp_path):
    module = tmp_path / "lab/robot/env.py"
    with pytest.raises(SweepFailedError, match="seems to be broken"):
        sweep_on_outside_package(observers=[After(1, lambda: module.write_text("GAIN = 1 / 0"))])
    module.write_text("GAIN = 2")
    result = sweep_on_outside_package()
    assert (result.best.score, "crashed" in outcomes(result), result.warnings) == (6, False, [])


BUILD_BACKEND = """
import os, zipfile
def build_editable(folder, config_settings=None, metadata_directory=None):
    with zipfile.ZipFile(f"{folder}/robot-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("robot.pth", os.path.abspath("src"))
        wheel.writestr("robot-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: robot\\nVersion: 1")
        wheel.writestr("robot-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any")
        wheel.writestr("robot-1.dist-info/RECORD", "")
    return "robot-1-py3-none-any.whl"
"""
PYPROJECT = """
[project]
name = "robot"
version = "1"
requires-python = ">=3.10"
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
"""


@pytest.mark.parametrize(
    ("place", "command"),
    [
        (".", "uv run python train.py"),
        (".", "sh -c 'uv run python train.py'"),
        ("sub", "uv run --project sub python train.py"),
        ("sub", "uv run --directory sub python ../train.py"),
        ("sub", "sh -c 'cd sub && uv run python ../train.py'"),
    ],
)
def test_uv_run_imports_the_copy_and_leaves_the_project_as_it_was(
    script_sweep, project, monkeypatch, tmp_path, place, command
):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=":")
    for name, value in {
        "UV_OFFLINE": "1",
        "UV_PYTHON": sys.executable,
        "UV_CACHE_DIR": str(tmp_path / "cache"),
    }.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    write_files(project / place, {"pyproject.toml": PYPROJECT, "backend.py": BUILD_BACKEND, "src/robot.py": "GAIN = 4"})
    subprocess.run(["uv", "run", "-q", "python", "-c", "import robot"], cwd=project / place, check=True)
    shutil.rmtree(project / place / "src/__pycache__", ignore_errors=True)
    before = contents(project, "__pycache__", "out", "train.py")
    crc = shutil.copytree(os.path.dirname(__import__("google_crc32c").__file__), tmp_path / "lib/google_crc32c")
    variables = {"PYTHONPATH": f"{SUPPORT}:{crc.parent}"}

    def edit():
        assert contents(project, "__pycache__", "out", "train.py") == before
        write_files(project / place, {"src/robot.py": "GAIN = 0", "pyproject.toml": "[half saved"})

    source = "import robot; Log().curve([robot.GAIN])"
    result = script_sweep(source, THREE, command=command, env=variables, observers=[After(1, edit)])
    assert [run.score for run in result.runs] == [4] * 3


def test_uv_project_without_an_environment_is_refused(project, monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=":")
    write_files(project, {"pyproject.toml": PYPROJECT})
    with pytest.raises(ConfigError, match="uv sync"):
        run_sweep(Sweep(command="uv run train.py"))
