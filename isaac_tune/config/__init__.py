"""Sweep files: from what users type to checked values."""
