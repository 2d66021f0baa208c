"""A small PPO trainer that logs as Isaac Lab's rsl_rl does, so that a sweep can be tried without a simulator."""
