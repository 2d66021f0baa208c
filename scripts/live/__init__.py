"""The parts of bench_live.py."""
