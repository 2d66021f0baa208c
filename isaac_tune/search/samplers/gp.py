"""A Gaussian process on the unit cube that learns which dimensions matter, and how noisy the scores are.

Optuna's own needs torch and seconds for a proposal; a slot waits for this one, so it takes milliseconds.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

_ROOT_5 = np.sqrt(5.0)
_FIT_STEPS = 12
_PRIOR_NOISE = 0.25


@dataclass(frozen=True)
class Kernel:
    """Matern 5/2."""

    length_scales: np.ndarray
    signal: float = 1.0
    noise: float = _PRIOR_NOISE

    def between(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        left, right = left / self.length_scales, right / self.length_scales
        squares = (left**2).sum(1)[:, None] + (right**2).sum(1) - 2 * left @ right.T
        distance = _ROOT_5 * np.sqrt(np.maximum(squares, 0))
        return np.asarray(self.signal * (1 + distance + distance**2 / 3) * np.exp(-distance))


def fit_kernel(points: np.ndarray, targets: np.ndarray) -> Kernel:
    """The most probable kernel, under log-normal priors, by Adam. The targets are normal scores."""
    size, dimensions = points.shape
    prior_mean = np.log([0.4 * np.sqrt(dimensions)] * dimensions + [1.0, _PRIOR_NOISE])
    logs = prior_mean.copy()  # of the length scales, the signal and the noise
    momentum = np.zeros_like(logs)
    second_moment = np.zeros_like(logs)
    squared_gaps = ((points[:, None] - points[None]) ** 2).reshape(size * size, dimensions)
    for step in range(1, _FIT_STEPS + 1):
        gradient = likelihood_gradient(logs, squared_gaps, targets) - (logs - prior_mean)
        momentum = 0.7 * momentum + 0.3 * gradient
        second_moment = 0.9 * second_moment + 0.1 * gradient**2
        logs += 0.3 * momentum / (1 - 0.7**step) / (np.sqrt(second_moment / (1 - 0.9**step)) + 1e-8)
    return Kernel(np.exp(logs[:-2]), *np.exp(logs[-2:]))


def likelihood_gradient(logs: np.ndarray, squared_gaps: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The gradient of the log marginal likelihood, by the logs of the length scales, the signal and the noise."""
    size = len(targets)
    inverse_squares = np.exp(-2 * logs[:-2])
    signal, noise = np.exp(logs[-2:])
    distance = _ROOT_5 * np.sqrt(squared_gaps @ inverse_squares).reshape(size, size)
    decay = signal * np.exp(-distance)
    covariance = (1 + distance + distance**2 / 3) * decay
    precision = np.linalg.inv(covariance + (noise + 1e-4) * np.eye(size))
    weights = precision @ targets
    dl_dk = (np.outer(weights, weights) - precision) / 2
    by_length_scale = (dl_dk * 5 / 3 * (1 + distance) * decay).ravel() @ squared_gaps * inverse_squares
    by_signal = (dl_dk * covariance).sum()
    by_noise = noise * np.trace(dl_dk)
    return np.append(by_length_scale, [by_signal, by_noise])


def predict(
    kernel: Kernel, points: np.ndarray, targets: np.ndarray, pending: np.ndarray, queries: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and its standard deviation. Points in flight lower the latter, and leave the mean alone."""
    tried, known = np.vstack([points, pending]), len(points)
    covariance = kernel.between(tried, tried) + (kernel.noise + 1e-4) * np.eye(len(tried))
    cross = kernel.between(queries, tried)
    mean = cross[:, :known] @ np.linalg.solve(covariance[:known, :known], targets)
    variance = kernel.signal - ((cross @ np.linalg.inv(covariance)) * cross).sum(1)
    return mean, np.sqrt(np.maximum(variance, 1e-9))
