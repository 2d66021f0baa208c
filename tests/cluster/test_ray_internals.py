import importlib.metadata

import pytest
from packaging.requirements import Requirement

from isaac_tune import IsaacTuneError
from isaac_tune.cluster import ray_internals
from tests.support.helpers import ROOT


@pytest.mark.parametrize("name", ray_internals.NAMES)
def test_installed_ray_has_the_name(name):
    assert ray_internals.find(name) is not None


def test_ray_that_lacks_a_name_is_explained(monkeypatch):
    monkeypatch.delattr("ray._private.services.ConsolePopen")
    with pytest.raises(IsaacTuneError, match=r"has no ray\._private\.services\.ConsolePopen.*pip install"):
        ray_internals.quiet_node(True, print).__enter__()


def test_only_the_tested_versions_can_be_installed():
    (ray,) = [Requirement(line) for line in importlib.metadata.requires("isaac_tune") if line.startswith("ray[")]
    oldest, newest = (int(version.split(".")[1]) for version in ray_internals.TESTED_VERSIONS)
    assert [minor for minor in range(100) if f"2.{minor}.1" in ray.specifier] == list(range(oldest, newest + 1))


def test_no_other_module_imports_rays_private_names():
    sources = {path.name: path.read_text() for path in (ROOT / "isaac_tune").rglob("*.py")}
    marks = ("from ray._private", "import ray._private", " ray._private.", "ray.scripts")
    assert [name for name, text in sources.items() if any(mark in text for mark in marks)] == ["ray_internals.py"]
