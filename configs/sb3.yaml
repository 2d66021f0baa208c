# PPO from Stable-Baselines3 on Isaac Lab 3.0's cartpole, sized for a GPU.
#
# Isaac Lab 2.x: the command is `./isaaclab.sh -p scripts/reinforcement_learning/sb3/train.py --headless` and the task
#   Isaac-Cartpole-v0.
# On a CPU: set `--device: cpu`, `--num_envs: 64` and `--log_interval: 1024` in runner_args, and `agent.device: cpu`
#   and `agent.batch_size: 256` in hydra_args.
name: cartpole-sb3
command: isaaclab train --rl_library sb3

runner_args:
  --task: Isaac-Cartpole
  --num_envs: 4096
  --max_iterations: 50
  --log_interval: 65536  # in environment steps: one iteration, 4096 environments x 16 steps

variables:  # searched, but not passed to the trainer
  one_minus_gamma: {loguniform: [0.002, 0.05]}
  width: {choice: [32, 64, 128]}
  depth: {int: [1, 3]}

hydra_args:
  agent.learning_rate: {loguniform: [5.0e-5, 5.0e-3]}
  agent.gamma: {expr: 1 - one_minus_gamma}
  agent.ent_coef: {uniform: [0.0, 0.02]}
  agent.n_epochs: {int: [4, 20], step: 4}
  agent.batch_size: {choice: [2048, 4096, 8192, 16384]}
  agent.policy_kwargs.net_arch: {expr: "[width] * depth"}

num_samples: 40
