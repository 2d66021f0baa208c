import contextlib
import ipaddress
import os
import signal

import psutil
import pytest

from tests.support.helpers import cli, is_alive, ledger_entries, start_cli, status, wait_until, write_sweep
from tests.support.ports import free_port

pytestmark = pytest.mark.slow


def test_private_ray_keeps_to_the_loopback_and_starts_no_dashboard(project):
    write_sweep(project, {"fault": "freeze", "ledger": str(project / "ledger")})
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    with start_cli("run", "--cfg_file", "sweep.yaml", env=environment) as driver:
        wait_until(lambda: ledger_entries(project / "ledger", "start"))
        family = [psutil.Process(driver.pid), *psutil.Process(driver.pid).children(recursive=True)]
        listeners, commands = [], []
        for process in family:
            with contextlib.suppress(psutil.NoSuchProcess):  # Ray ends the workers that it does not need
                listeners += [link.laddr.ip for link in process.net_connections() if link.status == psutil.CONN_LISTEN]
                commands.append(process.cmdline()[:4])
        driver.send_signal(signal.SIGTERM)
        driver.communicate()
    assert any("gcs_server" in command[0] for command in commands if command)
    assert not [command for command in commands if any(word.endswith("dashboard.py") for word in command)]
    addresses = [ipaddress.ip_address(listener.removeprefix("::ffff:")) for listener in listeners]
    assert len(addresses) > 3
    assert all(address.is_loopback for address in addresses), listeners
    wait_until(lambda: not any(is_alive(process.pid) for process in family), 30)


def test_two_sweeps_share_a_host_under_a_long_tmpdir(project, tmp_path):
    long_tmp = tmp_path / ("t" * 120)
    long_tmp.mkdir()
    write_sweep(project, {"x": {"choice": [1, 2]}})
    environment = {name: value for name, value in os.environ.items() if name != "RAY_TMPDIR"} | {
        "TMPDIR": str(long_tmp)
    }
    drivers = [start_cli("run", "--cfg_file", "sweep.yaml", "--output_dir", name, env=environment) for name in "ab"]
    outputs = [driver.communicate()[0] for driver in drivers]
    assert [driver.returncode for driver in drivers] == [0, 0], outputs
    assert [status(name)["best"]["score"] for name in "ab"] == [2, 2]


def test_private_ray_needs_no_token_and_leaves_none(project, tmp_path):
    write_sweep(project, {"x": 3})
    done = cli("run", "--cfg_file", "sweep.yaml", env=os.environ | {"HOME": str(tmp_path)})
    assert "Best reward: 3" in done.stdout, done.stderr
    assert not (tmp_path / ".ray/auth_token").exists()


def test_address_where_nothing_answers_is_refused(project):
    write_sweep(project, {})
    done = cli("run", "--cfg_file", "sweep.yaml", "--ray_address", f"127.0.0.1:{free_port()}")
    assert done.returncode == 2
    assert "no Ray cluster answers" in done.stderr


def test_each_mig_slice_is_a_slot(project):
    write_sweep(project, {"x": {"choice": [1, 2]}})
    done = cli("run", "--cfg_file", "sweep.yaml", env=os.environ | {"CUDA_VISIBLE_DEVICES": "MIG-a,MIG-b,MIG-c"})
    assert "3 runs at a time" in done.stdout, done.stdout
