"""The user's project: each run's own view of it, and the versions of its code."""
