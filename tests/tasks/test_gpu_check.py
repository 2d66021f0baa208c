import os
import subprocess
import sys

import pytest


def check(reserved, variables):
    command = [sys.executable, "-m", "isaac_tune.tasks.gpu_check", str(reserved)]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("reserved", "visible", "variables", "code", "line"),
    [
        (0.5, "0", {}, 0, "GPU 0: GeForce RTX 4090, 24000 MiB free, no serial number"),
        (2, "0,1", {}, 0, "GPU check passed: it is shown 2 of 2 GPUs."),
        (1, "GPU-bb", {}, 0, "GPU GPU-bb: GeForce RTX 4090, free memory unknown"),
        (0, "", {}, 0, "GPU check passed: it is shown 0 of 2 GPUs."),
        (1, "0", {"TORCH_CUDA": ""}, 0, "This torch is built without CUDA"),
        (1, "0,1", {}, 1, "it reserved 1 GPU but is shown 2"),
        (1, "2", {}, 1, "it was given GPU 2, which nvidia-smi does not list"),
        (1, "0", {"TORCH_SEES": "2"}, 1, "it is shown 1 GPU but torch sees 2"),
    ],
)
def test_check_compares_the_reservation_with_what_is_visible(two_gpus, reserved, visible, variables, code, line):
    done = check(reserved, two_gpus | variables | {"CUDA_VISIBLE_DEVICES": visible})
    assert (done.returncode, done.stderr) == (code, "")
    assert line in done.stdout


@pytest.mark.parametrize(("reserved", "code"), [(0, 0), (1, 1)])
def test_node_without_a_gpu_says_so_and_fails_only_a_task_that_needs_one(tmp_path, reserved, code):
    done = check(reserved, {"PATH": str(tmp_path)})
    assert done.returncode == code
    assert done.stdout.startswith("There is no GPU on ")
