# PPO from rl_games on Isaac Lab 3.0's cartpole, sized for a GPU.
#
# Isaac Lab 2.x: the command is `./isaaclab.sh -p scripts/reinforcement_learning/rl_games/train.py --headless` and the
#   task Isaac-Cartpole-v0.
# On a CPU: set `--device: cpu` and `--num_envs: 64` in runner_args, and these in hydra_args:
#   agent.params.config.device: cpu
#   agent.params.config.device_name: cpu
#   agent.params.config.minibatch_size: 512
#   +agent.params.torch_threads: 1
name: cartpole-rl_games
command: isaaclab train --rl_library rl_games

runner_args:
  --task: Isaac-Cartpole
  --num_envs: 4096
  --max_iterations: 150

variables:  # searched, but not passed to the trainer
  one_minus_gamma: {loguniform: [0.002, 0.05]}
  width: {choice: [32, 64, 128]}
  depth: {int: [1, 3]}

hydra_args:
  agent.params.config.lr_schedule: {choice: [null]}  # the default, adaptive, would overwrite the tuned rate
  agent.params.config.learning_rate: {loguniform: [5.0e-5, 5.0e-3]}
  agent.params.config.gamma: {expr: 1 - one_minus_gamma}
  agent.params.config.entropy_coef: {uniform: [0.0, 0.02]}
  agent.params.config.mini_epochs: {int: [2, 10]}
  agent.params.config.minibatch_size: {choice: [4096, 8192, 16384, 32768]}  # must divide num_envs x horizon_length (16)
  agent.params.network.mlp.units: {expr: "[width] * depth"}

num_samples: 40
