"""A secret stays in the trainer's own output, and in the user's own files."""

import sys

import pytest

from isaac_tune.masking import masked, possible_secrets
from tests.support.helpers import SUPPORT, cli, commit_all, write_files, write_sweep

LICENCE, URL, KEY = "a9Xk-22mq-77Lp", "json://127.0.0.1:9/t0ps3cret", "7f3a91c05be2d846"
TRAINER = """
import os
from trainer_kit import *
open("model.pt", "w").close()
print(" " * 280, os.environ["LICENCE"], os.environ["WANDB_API_KEY"])
Log().curve([1])
if arg("x") == 2:
    raise ValueError(f"{os.environ['LICENCE']} was refused")
"""


@pytest.mark.slow
def test_no_file_of_ours_and_no_message_holds_a_secret(project, monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", KEY)
    write_files(project, {"train.py": TRAINER, "sweep.yaml": "", "score.py": "import os; exit(os.environ['LICENCE'])"})
    commit_all(project)
    settings = {"command": [sys.executable, "train.py"], "notify": URL}
    settings |= {"env": {"PYTHONPATH": str(SUPPORT), "LICENCE": LICENCE}}
    write_sweep(
        project,
        {"x": {"choice": [1, 2]}},
        evaluate={"command": [sys.executable, "score.py"], "metric": "s"},
        **settings,
    )
    done = cli("run", "--cfg_file", "sweep.yaml", "--output_dir", "out")
    assert cli("report", "out").returncode == 0

    said = done.stdout + done.stderr + cli("status", "out", "--json").stdout
    assert ("[$LICENCE] was refused" in said, "code 1: [$LICENCE]" in said) == (True, True)
    written = {path: path.read_bytes() for path in (project / "out").rglob("*") if path.is_file()}
    assert LICENCE.encode() in written[project / "out/runs/0002/output.log"]
    ours = b"".join(content for path, content in written.items() if path.name != "output.log") + said.encode()
    assert [secret for secret in (LICENCE[:9], "t0ps3cret", KEY) if secret.encode() in ours] == []


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("A", "hunter2", "[$A]"),
        ("PIN_PASS", "1234", "[$PIN_PASS]"),
        ("A", "123456789012", "[$A]"),
        ("A", "/wJalr+XUtnFEMI", "[$A]"),
        ("A", "-----BEGIN\nMIIEvQIBADAN", "[$A]\n[$A]"),
        ("A", "0.0001", "0.0001"),
        ("A", "egl", "egl"),
        ("A", "/usr/lib:/usr/bin", "/usr/lib:/usr/bin"),
        ("TOKENIZERS_PARALLELISM", "false", "false"),
    ],
)
def test_value_is_masked_unless_it_is_plainly_no_secret(name, value, shown):
    assert masked(value, possible_secrets({name: value})) == shown
