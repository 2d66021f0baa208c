"""Sweep and task files: from what users type to checked values."""
