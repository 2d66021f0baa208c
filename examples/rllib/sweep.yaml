# The best number of workers and of environments for each, for RLlib's PPO. Run it in this folder.
name: rllib-throughput
command: python train.py
runner_args:
  --workers: {choice: [1, 2]}  # on a large node, go up to its cores: [8, 32, 64, 127]
  --envs_per_worker: {choice: [1, 16]}
metric: throughput
score: 50%  # the first iterations warm up
strategy: grid
num_workers_per_node: 1  # each run has a node to itself, as it will later
