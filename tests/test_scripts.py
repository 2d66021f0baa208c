import subprocess
import sys

import pytest

from tests.support.helpers import ROOT


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bench_overhead", "bench_diagnosis"])
def test_benchmark_that_is_too_long_for_a_test_at_least_starts(name):
    done = subprocess.run([sys.executable, ROOT / f"scripts/{name}.py", "--help"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
