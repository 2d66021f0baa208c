import random

import pytest
from scipy.stats import ttest_ind

from isaac_tune.history.history import history_of
from isaac_tune.history.ranking import compare
from isaac_tune.model import Role
from isaac_tune.search.seeds import FRESH_OFFSET
from tests.support.simulation import simulate


def verdict_for(tuned, defaults):
    def score(plan):
        scores = tuned if plan.params else defaults
        return scores[plan.seed - FRESH_OFFSET if plan.role is Role.CONFIRM else 0]

    state = simulate(score, {"x": {"choice": [1]}}, seed_arg="--seed", confirm_runs=len(tuned))
    return compare(history_of(state)).verdict


def test_no_gain_is_claimed_at_p_of_0_067():
    assert verdict_for([5.9, 6.1], [4.9, 5.25]) == "within_noise"


@pytest.mark.parametrize("seed", range(40))
def test_gain_is_welchs_test_at_95_percent(seed):
    rng = random.Random(seed)
    size = rng.randint(2, 6)
    tuned, defaults = [rng.gauss(2, 0.3) for _ in range(size)], [rng.gauss(0.8, 0.8) for _ in range(size)]
    test = ttest_ind(tuned, defaults, equal_var=False)
    assert (verdict_for(tuned, defaults) == "gain") == (test.statistic > 0 and test.pvalue < 0.05)
