"""Loggers that copy a running sweep to other tools."""
