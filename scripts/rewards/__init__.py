"""The parts of bench_rewards.py."""
