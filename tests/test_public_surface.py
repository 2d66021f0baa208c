"""What the user docs show keeps working. A line leaves fixtures/public-surface.txt only if no released doc showed
it, or with its upgrade step in CHANGELOG.md."""

import pytest

from isaac_tune import util
from isaac_tune.cli import sweep_flags
from tests.support.helpers import ROOT
from tests.support.surface import surface

PROMISED = set((ROOT / "tests/fixtures/public-surface.txt").read_text().splitlines())


def test_no_public_name_signature_or_flag_has_disappeared():
    assert sorted(PROMISED - set(surface())) == []


def test_nothing_becomes_public_without_being_listed():
    assert sorted(set(surface()) - PROMISED) == []


@pytest.mark.parametrize(
    "change",
    [
        lambda patch: patch.setattr(util, "__all__", util.__all__[1:]),
        lambda patch: patch.setattr(util, "load_tensorboard_logs", lambda folder: {}),
        lambda patch: patch.setattr(util, "load_tensorboard_logs", lambda directory, tags: {}),
        lambda patch: patch.delitem(sweep_flags._PYTHON_FLAGS, "stopper"),
    ],
    ids=["name", "renamed argument", "new required argument", "flag"],
)
def test_a_break_is_noticed(monkeypatch, change):
    change(monkeypatch)
    assert PROMISED - set(surface())
