import re

from hypothesis import given
from hypothesis import strategies as st

from isaac_tune import Sweep
from isaac_tune.cli.main import main
from isaac_tune.model import RunPlan
from isaac_tune.process.console import CappedLog, LogFollower
from tests.report.recorded import record
from tests.support.helpers import start_cli, write_files


def test_follows_a_run_to_its_end(held_sweep):
    held_sweep.start({"x": {"choice": [1]}})
    held_sweep.wait_for("0001")
    with start_cli("logs", "out", 1, "-f") as logs:
        assert "Logging experiment in directory" in logs.stdout.readline()
        assert logs.poll() is None
        held_sweep.release()
        assert (logs.stdout.read().endswith("Run 0001 has ended: completed.\n"), logs.wait()) == (True, 0)


def test_output_cannot_steer_the_terminal_and_a_missing_one_is_explained(tmp_path, capsys):
    runs = [(RunPlan({}), {}), (RunPlan({}, 1), {"last_lines": ["the end"]})]
    folder = str(record(tmp_path, Sweep(command="train", hydra_args={"x": {"int": [1, 2]}}), runs))
    write_files(tmp_path, {"runs/0001/output.log": b"\x1b[31mred\x1b[0m\r\n10%\r20%\x07\xff"})
    assert (main(["logs", folder, "0001"]), capsys.readouterr().out) == (0, "red\n10%\n20%\\x07\ufffd")
    assert (main(["logs", folder, "2"]), "| the end" in capsys.readouterr().err) == (1, True)
    assert (main(["logs", folder, "../.."]), "Its runs are 0001 to 0002" in capsys.readouterr().err) == (2, True)


@given(st.lists(st.tuples(st.integers(1, 1500), st.booleans()), max_size=12))
def test_follower_gets_each_byte_once_or_is_told_that_it_is_gone(tmp_path, writes):
    log, follower = CappedLog(tmp_path / "log", 1000), LogFollower(tmp_path / "log", 1000)
    whole = b"".join(b"%d," % number for number in range(5000))
    written, read = 0, b""
    for size, looks in [*writes, (0, True)]:
        log.write(whole[written : written + size])
        written += size
        read += b"".join(iter(follower.read, b"")) if looks else b""
    log.close()
    place = 0
    for index, part in enumerate(re.split(rb"\n\[isaac_tune: ([\d,]+) bytes left out here\]\n", read)):
        assert index % 2 or part == whole[place : place + len(part)]
        place += int(part.replace(b",", b"")) if index % 2 else len(part)
    assert place == written
