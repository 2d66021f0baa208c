"""From a run's scalars to a learning curve, and from a curve to a score."""
