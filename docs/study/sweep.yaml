# Try it with `isaac-tune check --cfg_file FILE`, then start it with `isaac-tune run --cfg_file FILE`.
name: isaac-ant-rsl_rl-rewards
command: isaaclab train --rl_library rsl_rl --max_iterations 100 agent.algorithm.schedule=fixed agent.algorithm.learning_rate=9.6e-4 agent.algorithm.lam=0.9 agent.algorithm.gamma=0.99 agent.actor.obs_normalization=True agent.critic.obs_normalization=True agent.actor.distribution_cfg.init_std=0.7

runner_args:  # the trainer's flags
  --task: Isaac-Ant
  # --max_iterations: 300  # the task's own by default; shorter runs make a cheaper sweep
  --device: cpu
  --num_envs: 64

hydra_args:  # a fixed value, or one of choice, uniform, loguniform, int and expr
  agent.device: cpu
  # Each weight may become 10 times smaller or larger than the task's own.
  # env.rewards.progress.weight is held at 1: only the ratios between the weights matter.
  env.rewards.alive.weight: {loguniform: [0.05, 5.0]}  # 0.5
  env.rewards.upright.weight: {loguniform: [0.01, 1.0]}  # 0.1
  env.rewards.move_to_target.weight: {loguniform: [0.05, 5.0]}  # 0.5
  env.rewards.action_l2.weight: {loguniform: [-0.05, -0.0005]}  # -0.005
  env.rewards.energy.weight: {loguniform: [-0.5, -0.005]}  # -0.05
  env.rewards.joint_pos_limits.weight: {loguniform: [-1.0, -0.01]}  # -0.1
  env.rewards.terminating.weight: {loguniform: [-20.0, -0.2]}  # -2
  # env.rewards.success_rate.weight is 0, so the term is off.

metric: task_reward  # what a run would have earned under the task's own weights

require:  # what the robot should do; `defaults` is the value under the task's own weights
  - "{Train/mean_episode_length} >= 0.9 * defaults"  # it falls hardly more often
  # - "{term/progress} >= 0.9 * defaults"  # keep this term
  # - "{term/upright} >= 0.9 * defaults"  # keep this term
  # - "{term/move_to_target} >= 0.9 * defaults"  # keep this term
  # - "{term/action_l2} <= 0.5 * defaults"  # half of this term
  - "{term/energy} <= 0.5 * defaults"  # half of this term
  # - "{term/joint_pos_limits} <= 0.5 * defaults"  # half of this term
  # - "{term/terminating} <= 0.5 * defaults"  # half of this term

compute_budget: 10 runs  # a run that is stopped early costs less; or replace it with `time_budget: 8h`
