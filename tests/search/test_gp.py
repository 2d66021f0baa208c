import numpy as np
import pytest

from isaac_tune.search.samplers.gp import Kernel, likelihood_gradient


def test_gradient_is_the_slope_of_the_likelihood():
    rng = np.random.default_rng(0)
    points, targets, logs = rng.random((12, 3)), rng.standard_normal(12), rng.normal(0, 0.3, 5)

    def likelihood(logs):
        kernel = Kernel(np.exp(logs[:-2]), *np.exp(logs[-2:]))
        covariance = kernel.between(points, points) + (kernel.noise + 1e-4) * np.eye(12)
        return -(targets @ np.linalg.solve(covariance, targets) + np.linalg.slogdet(covariance)[1]) / 2

    slopes = [(likelihood(logs + step) - likelihood(logs - step)) / 2e-4 for step in 1e-4 * np.eye(5)]
    gaps = ((points[:, None] - points[None]) ** 2).reshape(144, 3)
    assert likelihood_gradient(logs, gaps, targets) == pytest.approx(slopes, abs=1e-5)
