# A small PPO swings up a cartpole, but its motor jitters. This sweep finds reward weights that halve the jitter.
# It needs no simulator and no GPU.
name: demo
command: python -m isaac_tune.demo.train
seed_arg: --seed
trainer:
  rewards: {longest_episode: env.episode_length_s / env.dt}  # all else is logged as Isaac Lab logs it

runner_args:
  --max_iterations: 80  # about 10 s on one core

hydra_args:
  agent.algorithm.learning_rate: 5.0e-3
  agent.algorithm.gamma: 0.97
  agent.algorithm.entropy_coef: 0.015
  # env.rewards.upright.weight is held at 1
  env.rewards.action_rate.weight: {loguniform: [-0.05, -0.0005]}  # -0.005
  env.rewards.effort.weight: {loguniform: [-0.05, -0.0005]}  # -0.005
  env.rewards.cart_speed.weight: {loguniform: [-0.05, -0.0005]}  # -0.005
  env.rewards.cart_position.weight: {loguniform: [-0.1, -0.001]}  # -0.01

metric: task_reward  # what a run would have earned under the task's own weights
require:
  - "{term/action_rate} <= 0.5 * defaults"
  - "{Train/mean_episode_length} >= 0.9 * defaults"

compute_budget: 20 runs
private_dirs: [.]  # the demo needs nothing from the folder in which it is started
