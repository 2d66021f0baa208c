"""What a file or folder of a project is, by its name."""

from __future__ import annotations

import re
from collections.abc import Container

OUTPUT_FOLDERS = ("logs", "outputs", "multirun")
"""At the project's top. Trainers write there under names that an earlier run may have used too."""

SOURCE_SUFFIXES = (".py", ".pyi", ".pyx", ".sh", ".c", ".cc", ".cpp", ".cu", ".h", ".hpp", ".rs")
CONFIG_SUFFIXES = (".yaml", ".yml", ".toml", ".json", ".cfg", ".ini", ".txt", ".gin")
ROBOT_SUFFIXES = (".usd", ".usda", ".urdf", ".xacro", ".xml", ".mjcf")
MODEL_SUFFIXES = (".pt", ".pth", ".ckpt", ".safetensors", ".onnx", ".zip", ".pkl", ".pickle", ".keras", ".weights")

DOCUMENT = re.compile(
    r"(^|/)(readme|licen[cs]e|changelog|contributing|notes?|todo|\.git\w+)([.-][^/]*)?$|(^|/)(docs?|\.github|\.vscode)/|"
    r"\.(md|rst|pdf|ipynb|html|gif|mp4|png|jpe?g|svg|log|out)$",
    re.IGNORECASE,
)
"""Paths whose change says nothing about training."""

DATED = re.compile(r"\d{4}-?\d\d-?\d\d|\d\d[-_:]\d\d[-_:]\d\d|\d{10}")
"""A folder that is named by a time, which no later run writes to."""

CACHE_FOLDERS = ("__pycache__", ".git", ".mypy_cache", ".ruff_cache", ".pytest_cache", ".hypothesis")
INSTALLATION_FOLDERS = ("node_modules", "site-packages", "_isaac_sim", ".pixi")


def is_in_output_folder(path: str) -> bool:
    """The path counts from the project."""
    return path.partition("/")[0] in OUTPUT_FOLDERS


def is_installation(names: Container[str]) -> bool:
    """By a folder's entries: a Python environment, or Isaac Sim."""
    return "pyvenv.cfg" in names or "conda-meta" in names or ("kit" in names and "python.sh" in names)


def is_sweep_folder(names: Container[str]) -> bool:
    return "journal.jsonl" in names and ("runs" in names or "driver.lock" in names)
