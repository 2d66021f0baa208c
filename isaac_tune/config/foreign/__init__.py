"""Sweep files of other tools, read as our settings."""
