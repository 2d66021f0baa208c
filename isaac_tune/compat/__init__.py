"""The names and habits of Isaac Lab's own Ray scripts, over the same core."""
