"""The parts of bench_diagnosis.py."""
