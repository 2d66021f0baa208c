# Tunes a small PPO that swings up a cartpole. It needs no simulator and no GPU.
# An episode earns 1 for each second that the pole stands upright: about 5 at best, as the swing takes time.
name: demo
command: python -m isaac_tune.demo.train
metric: Train/mean_reward  # the TensorBoard tag to maximise
seed_arg: --seed

runner_args:
  --max_iterations: 80  # about 10 s on one core

variables:  # searched, but not passed to the trainer
  one_minus_gamma: {loguniform: [0.005, 0.1]}  # 0.99 and 0.995 differ as much as 0.9 and 0.95

hydra_args:
  agent.algorithm.learning_rate: {loguniform: [3.0e-4, 2.0e-2]}
  agent.algorithm.gamma: {expr: 1 - one_minus_gamma}
  agent.algorithm.clip_param: {uniform: [0.1, 0.4]}
  agent.algorithm.entropy_coef: {uniform: [0.0, 0.02]}
  agent.actor.hidden_dims: {choice: [[16, 16], [32, 32], [64, 64]]}

num_samples: 32
private_dirs: [.]  # the demo needs nothing from the folder in which it is started
