import json
import subprocess
import sys

import pytest

from tests.support.helpers import ROOT

pytestmark = pytest.mark.slow


def test_short_chaos_loses_repeats_and_misreports_nothing():
    done = subprocess.run([sys.executable, ROOT / "scripts/chaos.py", "--kills", "5"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads(done.stdout)
    assert sum(report["kills"].values()) == 5
    assert not any(report[fault] for fault in ("lost", "repeated", "misreported", "strays", "project_files_changed"))
