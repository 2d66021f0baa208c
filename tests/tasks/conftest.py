import os

import pytest

NVIDIA_SMI = """#!/bin/sh
case "$1" in
  *uuid) printf 'GPU-aaaa\\nGPU-bbbb\\n' ;;
  *) printf 'GeForce RTX 4090, 24000, [N/A]\\nGeForce RTX 4090, [N/A], [N/A]\\n' ;;
esac
"""
TORCH = """
import os, types
version = types.SimpleNamespace(cuda=os.environ.get("TORCH_CUDA", "12.8"), hip=None)
shown = os.environ.get("TORCH_SEES") or len(os.environ["CUDA_VISIBLE_DEVICES"].replace(",", " ").split())
cuda = types.SimpleNamespace(device_count=lambda: int(shown))
"""


@pytest.fixture
def two_gpus(tmp_path):
    """Variables under which nvidia-smi and torch answer as on a machine with two consumer GPUs."""
    folder = tmp_path / "stand-ins"
    folder.mkdir()
    (folder / "torch.py").write_text(TORCH)
    (folder / "nvidia-smi").write_text(NVIDIA_SMI)
    (folder / "nvidia-smi").chmod(0o755)
    return {"PATH": f"{folder}:{os.environ['PATH']}", "PYTHONPATH": str(folder)}
