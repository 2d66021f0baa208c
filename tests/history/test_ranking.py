import random
from statistics import fmean

import pytest
from scipy.stats import ttest_ind

from isaac_tune.history.history import history_of
from isaac_tune.history.verdict import Gain, Side, compare
from isaac_tune.model import Outcome, Role
from isaac_tune.report.compare import comparison_table
from isaac_tune.report.result import summarise
from isaac_tune.report.result_text import verdict_lines
from isaac_tune.search.proposals import FRESH_OFFSET
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.stored_sweep import StoredSweep
from tests.support.simulation import simulate


def sweep_of(tuned, defaults, **settings):
    """The first score of each is on the seed of the search, and the others are on fresh ones."""

    def score(plan):
        scores = tuned if plan.params else defaults
        return scores[plan.seed - FRESH_OFFSET + 1 if plan.role is Role.CONFIRM else 0]

    return simulate(score, {"x": {"choice": [1]}}, seed_arg="--seed", confirm_runs=len(tuned) - 1, **settings)


def result_of(tmp_path, *scores, **settings):
    result = summarise(StoredSweep(SweepFolder(tmp_path), sweep_of(*scores, **settings), "finished", 0))
    return result, " ".join(verdict_lines(result))


def gain_of(tuned, defaults, untrained):
    return Gain(Side.of(tuned, tuned, untrained), Side.of(defaults, defaults, untrained))


@pytest.mark.parametrize("seed", range(20))
def test_interval_is_welchs_but_for_a_seed_that_learns_nothing(seed):
    rng = random.Random(seed)
    tuned, defaults = ([rng.gauss(level, 1) for _ in range(rng.randint(2, 6))] for level in (13, 10))
    test = ttest_ind(tuned, defaults, equal_var=False)
    low, high = test.confidence_interval()
    high += fmean(defaults) / len(defaults)
    assert gain_of(tuned, defaults, 0).interval == pytest.approx((low, high))
    assert gain_of(defaults, tuned, 0).interval == pytest.approx((-high, -low))
    assert gain_of(tuned, defaults, 0).is_settled == (test.pvalue < 0.05)


@pytest.mark.parametrize("failure_rate", [0, 0.05, 0.15, 0.3])
def test_interval_holds_the_truth_where_a_seed_either_learns_or_does_not(failure_rate):
    rng = random.Random(0)
    truth, held = 1 - 0.9 * (1 - failure_rate), 0
    for _ in range(1000):
        defaults = [rng.gauss(0.9 * (rng.random() >= failure_rate), 0.03) for _ in range(rng.randint(3, 4))]
        low, high = gain_of([rng.gauss(1, 0.03) for _ in range(3)], defaults, 0).interval
        held += low <= truth <= high
    assert held >= 930


def test_compare_gives_the_verdicts_interval(tmp_path):
    stored = StoredSweep(SweepFolder(tmp_path), sweep_of([4.7, 4.5, 4.68], [2.9, 1.9, 2.96]), "finished", 0)
    assert comparison_table([stored]).rows[1].difference.interval == summarise(stored).gain_interval


def test_run_that_chose_the_winner_adds_to_the_noise_and_not_to_the_gain():
    steady, lucky = (compare(history_of(sweep_of([first, 5.9, 6.1], [5, 4.9, 5.1]))) for first in (6, 9))
    assert (steady.gain.value, lucky.gain.value) == pytest.approx((1, 1))
    assert (steady.verdict, lucky.verdict) == ("gain", "within_noise")


def test_large_gain_is_called_on_two_seeds(tmp_path):
    result, said = result_of(tmp_path, [4.7, 4.5, 4.68], [2.9, 1.9, 2.96])
    assert (result.verdict, result.defaults.scores, result.seeds_to_settle) == ("gain", [2.9, 1.9, 2.96], 0)
    assert "gain of 2.003 (95% interval: 0.614 to" in said


@pytest.mark.parametrize("mode", ["max", "min"])
@pytest.mark.parametrize(("lead", "verdicts"), [(0.1, ["within_noise"] * 2), (3, ["gain", "defaults_won"])])
def test_both_sides_are_treated_alike(tmp_path, mode, lead, verdicts):
    behind = [5.0, 4.9, 5.1]
    ahead = [score + (lead if mode == "max" else -lead) for score in behind]
    (won, _), (lost, said) = (result_of(tmp_path, *sides, mode=mode) for sides in ((ahead, behind), (behind, ahead)))
    assert ([won.verdict, lost.verdict], won.best.params, lost.best.params) == (verdicts, {"x": 1}, {})
    assert (won.gain, lost.gain, won.seeds_to_settle) == pytest.approx((lead, -lead, lost.seeds_to_settle))
    assert ("is within noise. About 7 more seeds" in said) == (lead < 1), said


def test_no_gain_is_shown_when_the_only_shared_seed_says_otherwise(tmp_path):
    result, said = result_of(tmp_path, [4, 6], [5], num_samples=5)
    assert (result.best.params, result.gain, "worse on every seed that both ran" in said) == ({}, None, True)


def test_lead_is_not_called_large_because_the_winner_failed(tmp_path):
    result, said = result_of(tmp_path, [13, 9.9, Outcome.CRASHED], [10, 12, 8])
    assert (result.verdict, "1 of its runs failed" in said, said.count("within noise")) == ("defaults_won", True, 1)


def test_defaults_that_mostly_crash_do_not_win_on_their_one_good_run(tmp_path):
    result, _ = result_of(tmp_path, [8, 8.1, 7.9], [10, Outcome.CRASHED, Outcome.CRASHED])
    assert (result.best.params, result.verdict) == ({"x": 1}, None)
    assert any(warning.startswith("2 of the defaults' 3 runs failed") for warning in result.warnings)
