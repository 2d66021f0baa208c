"""An override of a term that the task lacks crashes Isaac Lab before its banners."""

import pytest

from isaac_tune import SweepFailedError
from isaac_tune.cli.main import main
from isaac_tune.trainers.arguments import Arguments
from isaac_tune.trainers.trainer_config import TrainerConfig, missing_keys
from tests.support.helpers import reward_trainer, write_sweep

MISSPELT = "env.rewards.enrgy.weight"
REAL_TERMS = "Did you mean 'energy'? Its terms are: progress, alive, energy, action_rate, success_rate."


@pytest.mark.parametrize(
    ("entry", "advice"),
    [({"choice": [-0.1, -0.2]}, REAL_TERMS), (-0.1, "`isaac-tune check` with the same sweep file lists its terms.")],
    ids=["searched", "fixed"],
)
def test_sweep_ends_with_the_trainers_own_error_and_the_way_to_the_real_terms(reward_sweep, entry, advice):
    with pytest.raises(SweepFailedError) as failure:
        reward_sweep({MISSPELT: entry}, slots=1, max_log_extraction_errors=0)
    message = str(failure.value)
    assert "KeyError: 'enrgy'" in message
    assert message.endswith(advice)
    assert not [word for word in ("LogExtractionError", "TensorBoard") if word in message]


def test_check_lists_the_real_terms_for_a_fixed_override_too(project, capsys):
    write_sweep(project, {MISSPELT: -0.1}, command=reward_trainer(), metric=None)
    assert main(["check", "--cfg_file", "sweep.yaml"]) != 0
    printed = " ".join("".join(capsys.readouterr()).split())
    assert "KeyError: 'enrgy'" in printed
    assert REAL_TERMS in printed
    assert "LogExtractionError" not in printed


def test_dump_of_the_defaults_shows_the_real_terms():
    dump = {"env": {"rewards": {"alive": {"weight": 1}, "energy": {"weight": -1}}}}
    (message,) = missing_keys(TrainerConfig(Arguments(), dump), ["env.rewards.torque.weight"])
    assert "env.rewards has: alive, energy." in message
