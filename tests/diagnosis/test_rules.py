"""The rules, on what real Isaac Lab logged. `scripts/bench_diagnosis.py --record` made the file."""

import gzip
import json
import math

import pytest
import yaml

from isaac_tune.by_hand.finding import RunFinder
from isaac_tune.diagnosis.diagnose import diagnose
from tests.support.helpers import ROOT, write_files
from tests.support.trainer_kit import scalar_record

RUNS = json.loads(gzip.decompress((ROOT / "tests/fixtures/real-runs.json.gz").read_bytes()))
BROKEN = [name for name, run in RUNS.items() if run["cause"]]
HEALTHY = [name for name, run in RUNS.items() if not run["cause"]]


@pytest.fixture
def findings_of(tmp_path):
    def findings_of(name, share_done=1.0, change=lambda tag, share, value: value, **env):
        run = RUNS[name]
        last = max(steps[-1] for steps, _ in run["tags"].values())
        scalars = []
        for tag, (steps, values) in run["tags"].items():
            for step, value in zip(steps, values, strict=True):
                if step <= share_done * last:
                    scalars.append((int(step), tag, change(tag, step / last, value)))
        events = b"".join(scalar_record(tag, step, value, 1e9 + step) for step, tag, value in sorted(scalars))
        dumps = {"params/env.yaml": yaml.safe_dump(run["env"] | env), "params/agent.yaml": yaml.safe_dump(run["agent"])}
        folder = tmp_path / f"{share_done}/logs/{run['library']}/task/run"
        write_files(folder, dumps | {"events.out.tfevents.1": events})
        (found,) = RunFinder().runs_in([folder])
        return {finding.cause: finding for finding in diagnose(found.own_signals())}

    return findings_of


def faults(findings):
    return [cause for cause, finding in findings.items() if finding.severity == "fault"]


@pytest.mark.parametrize("name", BROKEN)
def test_cause_is_named(findings_of, name):
    assert RUNS[name]["cause"] in findings_of(name)


@pytest.mark.parametrize("name", HEALTHY)
def test_healthy_run_has_no_fault_on_its_way_or_at_its_end(findings_of, name):
    assert [faults(findings_of(name, share)) for share in (0.25, 0.6, 1.0)] == [[], [], []]


@pytest.mark.parametrize(
    ("cause", "arguments"),
    [
        ("rate_at_floor", ["agent.algorithm.desired_kl=0.01"]),
        ("noise_blew_up", ["agent.algorithm.entropy_coef=0.005"]),
        ("episodes_end_at_once", ["env.terminations.cart_out_of_bounds=null"]),
        ("value_loss_exploded", ["agent.algorithm.gamma=0.99"]),
        ("stands_still", ["env.rewards.cart_vel.weight=-0.6"]),
        ("still_rising", ["--max_iterations", "160"]),
    ],
)
def test_override_undoes_the_damage(findings_of, cause, arguments):
    assert findings_of(f"{cause}-cartpole-rsl_rl")[cause].arguments == arguments


@pytest.mark.parametrize("cause", ["term_too_small", "curriculum_stuck", "still_rising"])
def test_what_only_could_be_better_is_a_hint(findings_of, cause):
    assert findings_of(f"{cause}-cartpole-rsl_rl")[cause].severity == "hint"


def test_run_that_learns_at_the_rates_floor_is_healthy(findings_of):
    def at_floor(tag, share, value):
        return 1e-5 if tag == "Loss/learning_rate" else value

    assert faults(findings_of("healthy-cartpole-rsl_rl", change=at_floor)) == []


def test_value_loss_may_grow_with_the_returns(findings_of):
    def growing(tag, share, value):
        return 1e-4 * 1e4**share if tag == "Loss/value" else value

    assert faults(findings_of("healthy-cartpole-rsl_rl", change=growing)) == []


def test_reward_that_falls_as_its_curriculum_moves_on_has_not_collapsed(findings_of):
    def harder(is_moving_on):
        def change(tag, share, value):
            if tag.startswith("Curriculum"):
                return 9 * share if is_moving_on else min(9 * share, 3)
            return 0.2 * value if share > 0.85 and "Reward/" in tag else value

        return faults(findings_of("healthy-cartpole-rsl_rl-curriculum", 1.0 + is_moving_on, change))

    assert (harder(is_moving_on=True), harder(is_moving_on=False)) == ([], ["collapse"])


def test_curriculum_that_starts_after_the_run_gets_an_earlier_start(findings_of):
    def constant(tag, share, value):
        return -0.01 if tag.startswith("Curriculum") else value

    late = {"levels": {"params": {"term_name": "cart_vel", "weight": -0.1, "num_steps": 10_000}}}
    finding = findings_of("healthy-cartpole-rsl_rl-curriculum", change=constant, curriculum=late)["curriculum_stuck"]
    assert finding.arguments == ["env.curriculum.levels.params.num_steps=960"]


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf, 0.0, 3e38])
@pytest.mark.parametrize("since", [0.0, 0.5])
def test_run_of_bad_numbers_gives_findings_that_can_be_stored(findings_of, bad, since):
    findings = findings_of(
        "healthy-cartpole-rsl_rl-effort", change=lambda tag, share, value: bad if share >= since else value
    )
    assert json.dumps([vars(finding) for finding in findings.values()], allow_nan=False)
