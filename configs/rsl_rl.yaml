# PPO from rsl_rl on Isaac Lab 3.0's cartpole, sized for a GPU.
#
# Isaac Lab 2.x: the command is `./isaaclab.sh -p scripts/reinforcement_learning/rsl_rl/train.py --headless`, the task
#   Isaac-Cartpole-v0, and the network keys agent.policy.actor_hidden_dims and agent.policy.critic_hidden_dims.
# On a CPU: set `--device: cpu` and `--num_envs: 64` in runner_args, and `agent.device: cpu` in hydra_args.
name: cartpole-rsl_rl
command: isaaclab train --rl_library rsl_rl

runner_args:
  --task: Isaac-Cartpole
  --num_envs: 4096
  --max_iterations: 150

variables:  # searched, but not passed to the trainer
  one_minus_gamma: {loguniform: [0.002, 0.05]}
  width: {choice: [32, 64, 128]}
  depth: {int: [1, 3]}

hydra_args:
  agent.algorithm.schedule: {choice: [fixed]}  # the default, adaptive, would overwrite the tuned rate
  agent.algorithm.learning_rate: {loguniform: [1.0e-4, 1.0e-2]}
  agent.algorithm.gamma: {expr: 1 - one_minus_gamma}
  agent.algorithm.entropy_coef: {uniform: [0.0, 0.02]}
  agent.algorithm.num_learning_epochs: {int: [2, 8]}
  agent.algorithm.num_mini_batches: {choice: [2, 4, 8]}
  agent.actor.hidden_dims: {expr: "[width] * depth"}
  agent.critic.hidden_dims: {expr: "[width] * depth"}

num_samples: 40
