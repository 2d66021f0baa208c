# PPO from skrl on Isaac Lab 3.0's cartpole, sized for a GPU.
#
# Isaac Lab 2.x: the command is `./isaaclab.sh -p scripts/reinforcement_learning/skrl/train.py --headless` and the task
#   Isaac-Cartpole-v0.
# On a CPU: set `--device: cpu` and `--num_envs: 64` in runner_args.
name: cartpole-skrl
command: isaaclab train --rl_library skrl

runner_args:
  --task: Isaac-Cartpole
  --num_envs: 4096
  --max_iterations: 150

variables:  # searched, but not passed to the trainer
  one_minus_gamma: {loguniform: [0.002, 0.05]}

hydra_args:  # the second `agent` is the section of that name in skrl's own configuration
  agent.agent.learning_rate_scheduler: {choice: [null]}  # the default, KLAdaptiveLR, would overwrite the tuned rate
  agent.agent.learning_rate_scheduler_kwargs: {choice: [{}]}
  agent.agent.learning_rate: {loguniform: [5.0e-5, 5.0e-3]}
  agent.agent.discount_factor: {expr: 1 - one_minus_gamma}
  agent.agent.entropy_loss_scale: {uniform: [0.0, 0.02]}
  agent.agent.ratio_clip: {uniform: [0.1, 0.3]}
  agent.agent.learning_epochs: {int: [2, 10]}
  agent.agent.mini_batches: {choice: [2, 4, 8, 16]}

num_samples: 40
