"""Any two features work together through a sweep's whole life, or the file is refused. Opt-in, as it takes minutes."""

from itertools import combinations
from pathlib import Path

import pytest
import yaml

from isaac_tune import api, read_result
from isaac_tune.cli.main import main
from tests.support.features import FEATURES, opt_in, sweep_with
from tests.support.pools import ThreadPool

pytestmark = opt_in

RUN = ["run", "--cfg_file", "sweep.yaml", "--output_dir", "out"]
REFUSED = [{"time_to", "evaluate"}, {"steps_to", "evaluate"}]
PAIRS = [pair for pair in combinations(FEATURES, 2) if not all("score" in FEATURES[name] for name in pair)]


@pytest.mark.parametrize("pair", PAIRS, ids="+".join)
def test_pair(pair, project, ledger, monkeypatch, capsys):
    monkeypatch.setattr(api, "_drive_on_ray", lambda driver, *_: driver.run(ThreadPool(1)))
    Path("sweep.yaml").write_text(yaml.safe_dump(sweep_with(ledger, *pair)))
    if set(pair) in REFUSED:
        assert (main(RUN), "Keep one" in capsys.readouterr().err, Path("out").exists()) == (2, True, False)
        return
    assert main(RUN) == 0

    Path("sweep.yaml").write_text(yaml.safe_dump(sweep_with(ledger, *pair, xs=(1, 2))))
    hunch = ["x=4", *["variant=often"] * ("variants" in pair)]
    assert [main(["add", "out", *hunch]), main(RUN)] == [0, 0]
    result = read_result("out")
    assert {run.params["x"] for run in result.runs if run.outcome == "completed"} == {1, 2, 4}
    assert result.best.params["x"] == 4 or "time_to" in pair  # which is a matter of milliseconds here
    assert result.best.checkpoint.is_file()
    for command in ("status", "report", "export", "compare", "best"):
        assert main([command, "out"]) == 0, command

    assert main(["continue", "out", "--top", "1", "--length", "150"]) == 0
    assert {run.last_step for run in read_result("out").longer_runs if run.outcome == "completed"} == {150}
