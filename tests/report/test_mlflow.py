import contextlib
import os
import subprocess
import sys
import urllib.request

import psutil
import pytest

from isaac_tune.process.environment import trainer_environment
from isaac_tune.report.live import LineDisplay
from isaac_tune.report.loggers.mlflow import MlflowLog
from isaac_tune.report.observers import Observer
from tests.support.helpers import wait_until
from tests.support.ports import free_port

pytestmark = pytest.mark.slow


@pytest.fixture
def server(tmp_path, monkeypatch):
    port = free_port()
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    process = psutil.Popen(
        [*command, "--backend-store-uri", f"sqlite:///{tmp_path}/db"], cwd=tmp_path, stderr=subprocess.DEVNULL
    )
    process.uri = f"http://127.0.0.1:{port}"
    process.family = lambda: [*process.children(recursive=True), process]

    def answers():
        assert process.poll() is None, "the server has ended"
        with contextlib.suppress(OSError), urllib.request.urlopen(f"{process.uri}/health", timeout=5):
            return True

    try:
        wait_until(answers, 200)
        yield process
    finally:
        for member in process.family():
            member.kill()
        process.wait()


def test_runs_reach_a_real_server_and_an_outage_only_delays_them(sweep, server, capsys, monkeypatch):
    from mlflow import MlflowClient

    monkeypatch.setattr("isaac_tune.report.loggers.mlflow._PATIENCE_AT_THE_END", 8)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "5")
    space = {"x": {"choice": [1, 9, 2]}, "tag": "Reward / Total (mean)", "oom_above": 5}

    def run(num_samples):
        log = MlflowLog(server.uri, "experiment", {"cfg_class": "C"}, LineDisplay(sys.stdout))
        return sweep(
            space,
            observers=[log],
            num_samples=num_samples,
            metric="Reward / Total (mean)",
            seed_arg="--seed",
            seed=7,
        )

    run(2)
    for member in server.family():
        member.suspend()
    assert run(3).best.score == 2
    assert "MLflow lacks" in capsys.readouterr().out
    for member in server.family():
        member.resume()
    run(3)
    client = MlflowClient(server.uri)
    logged = sorted(
        client.search_runs([client.get_experiment_by_name("experiment").experiment_id]),
        key=lambda run: run.info.run_name,
    )
    assert [
        (run.data.params, run.data.tags["outcome"], run.info.status, run.data.tags["cfg_class"]) for run in logged
    ] == [
        ({"x": "1", "seed": "7"}, "completed", "FINISHED", "C"),
        ({"x": "9", "seed": "7"}, "crashed", "FAILED", "C"),
        ({"x": "2", "seed": "7"}, "completed", "FINISHED", "C"),
    ]
    assert [run.data.metrics.get("score") for run in logged] == [1, None, 2]  # the crashed run cannot win
    for run, score in ((logged[0], 1), (logged[2], 2)):
        curve = client.get_metric_history(run.info.run_id, "Reward_/_Total_mean")
        assert sorted((point.step, point.value) for point in curve) == [(step, score) for step in range(5)]


def test_new_evaluation_replaces_the_score(sweep, server):
    from mlflow import MlflowClient

    client = MlflowClient(server.uri)
    for score in (7, 3, 5):
        evaluate = {"command": [sys.executable, "-c", f"print(chr(123), '\"a\": {score}', chr(125))"], "metric": "a"}
        log = MlflowLog(server.uri, "experiment", {}, LineDisplay(sys.stdout))
        sweep({"x": 1}, evaluate=evaluate, observers=[log])
        (logged,) = client.search_runs([client.get_experiment_by_name("experiment").experiment_id])
        assert logged.data.metrics["score"] == score


def test_deleted_run_holds_up_no_other_and_our_client_settings_stay_ours(sweep, server, project):
    from mlflow import MlflowClient

    client = MlflowClient(server.uri)
    experiment = client.create_experiment("experiment")

    class Deleter(Observer):
        def run_progressed(self, run):
            if run.id == "0001" and not client.search_runs([experiment], run_view_type=2):
                client.delete_run(wait_until(lambda: client.search_runs([experiment]))[0].info.run_id)

    log = MlflowLog(server.uri, "experiment", {}, LineDisplay(sys.stdout))
    sweep({"x": {"choice": [1, 2]}, "delay": 0.3}, slots=1, observers=[Deleter(), log])
    assert [(run.info.run_name, run.info.status) for run in client.search_runs([experiment])] == [("0002", "FINISHED")]
    assert "MLFLOW_HTTP_REQUEST_MAX_RETRIES" not in os.environ
    assert trainer_environment({"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}, {}, None, None) == trainer_environment(
        {}, {}, None, None
    )


def test_run_is_made_once_although_the_servers_answer_was_lost(sweep, server, monkeypatch):
    from mlflow import MlflowClient

    create_run, made = MlflowClient.create_run, []

    def lose_the_first_answer(*arguments):
        made.append(create_run(*arguments))
        if len(made) == 1:
            raise TimeoutError
        return made[-1]

    class Patience(Observer):
        def run_ended(self, run):
            wait_until(lambda: made)

    monkeypatch.setattr(MlflowClient, "create_run", lose_the_first_answer)
    sweep({}, observers=[Patience(), MlflowLog(server.uri, "experiment", {}, LineDisplay(sys.stdout))])
    assert [MlflowClient(server.uri).get_run(run.info.run_id).info.status for run in made] == ["FINISHED"]
