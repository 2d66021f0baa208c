import textwrap

import pytest

from isaac_tune.process.console import DIRECTORY_BANNER, OutputScanner
from isaac_tune.process.tree import Exit
from isaac_tune.tasks.results import Transcript, judge, log_names

TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1\nKeyError: 3\n'
BANNER = f"{DIRECTORY_BANNER}logs\n"


def test_terminal_gets_whole_harmless_lines_and_the_file_gets_every_byte(tmp_path, capsys):
    output = "\x1b[31mcafé\x1b[0m\r\n10%\r100%\n\x07".encode() + b"\xff"
    transcript = Transcript("a", tmp_path / "a.log", 4096, is_live=True)
    for byte in output:
        transcript.write(bytes([byte]))
    transcript.close()
    assert capsys.readouterr().out == "[a] café\n[a] 100%\n[a] \\x07\ufffd\n"
    assert (tmp_path / "a.log").read_bytes() == output


def test_log_files_are_distinct_and_stay_in_their_folder():
    assert log_names(["../a b", "a/b", "..", "é"]) == ["a_b.log", "a_b-2.log", "task.log", "é.log"]


@pytest.mark.parametrize(
    ("exit_", "output", "outcome", "reason"),
    [
        (Exit(0), "fine\n", "succeeded", ""),
        (Exit(1), TRACEBACK + "bye\n", "failed", "KeyError: 3"),
        (Exit(2), "", "failed", "exit code 2"),
        (Exit(-9), "busy\n", "failed", "killed by SIGKILL"),
        (Exit(-15, False, True), "", "lost", "its node ended it"),
        (Exit(0), TRACEBACK, "failed", "it exited 0 after a traceback: KeyError: 3"),
        (Exit(0), BANNER + TRACEBACK + "Shutting down\n", "failed", "it exited 0 after a traceback: KeyError: 3"),
        (
            Exit(0),
            textwrap.indent(TRACEBACK, "E1225 16:15:22.5 api.py:8] "),
            "succeeded",
            "it printed a traceback on the way: KeyError: 3",
        ),
        (Exit(0), TRACEBACK + "recovered\n", "succeeded", "it printed a traceback on the way: KeyError: 3"),
    ],
)
def test_outcome_follows_from_the_exit_and_the_output(exit_, output, outcome, reason):
    scanner = OutputScanner()
    scanner.feed(output.encode())
    assert judge(exit_, scanner) == (outcome, reason)
