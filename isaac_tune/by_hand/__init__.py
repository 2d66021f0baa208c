"""Runs that were started by hand. Their folders are only read."""
