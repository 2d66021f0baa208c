# PPO from TorchRL on Isaac Lab 3.0's cartpole, sized for a GPU.
#
# On a CPU: set `--device: cpu` and `--num_envs: 64` in runner_args.
name: cartpole-torchrl
command: isaaclab train --rl_library torchrl

runner_args:
  --task: Isaac-Cartpole
  --num_envs: 4096
  --max_iterations: 150

variables:  # searched, but not passed to the trainer
  one_minus_gamma: {loguniform: [0.002, 0.05]}
  width: {choice: [32, 64, 128]}
  depth: {int: [1, 3]}

hydra_args:
  agent.desired_kl: {choice: [null]}  # the task's 0.01 turns on an adaptive schedule, which would overwrite the tuned rate
  agent.learning_rate: {loguniform: [1.0e-4, 1.0e-2]}
  agent.gamma: {expr: 1 - one_minus_gamma}
  agent.entropy_coef: {uniform: [0.0, 0.02]}
  agent.num_learning_epochs: {int: [2, 8]}
  agent.num_mini_batches: {choice: [2, 4, 8]}
  agent.actor_hidden_dims: {expr: "[width] * depth"}
  agent.critic_hidden_dims: {expr: "[width] * depth"}

num_samples: 40
