import pytest

from tests.support.helpers import cli, status

pytestmark = pytest.mark.slow


def test_demo_tunes_its_trainer_from_any_folder(project):
    done = cli("demo", "--output_dir", "out", "--num_samples", 2, "--seed", 0, "--require", "{survival} > 0")
    assert done.returncode == 0, done.stdout + done.stderr
    result = status("out")
    assert [(run["outcome"], run["last_step"]) for run in result["runs"]] == [("completed", 79)] * 2
    assert result["best"]["checkpoint"].endswith("model_79.pt")
    assert result["runs"][0]["score"] != result["runs"][1]["score"]
    assert result["terms"][0]["name"] == "upright"
    defaults = result["runs"][0]["metrics"]
    assert defaults["task_reward"] == pytest.approx(defaults["Train/mean_reward"], rel=1e-4)
