name: torchrl
extends: isaac_lab
recognised_by: '--rl_library[ =]torchrl\b|(^|[ /])torchrl/train\w*\.py\b'
log_path: /logs/torchrl/
flag_keys:
  --seed: [agent.seed, env.seed]
  --max_iterations: [agent.max_iterations]
  --num_envs: [env.scene.num_envs]
trains_once: true
short_exit_is_crash: true
device_keys: [--device, agent.device]
reward_tags: [Train/mean_step_reward]
progress_tags: ^(?!.*/time$)  # those count seconds
length: ["{--max_iterations}", agent.max_iterations]
env_steps: [env.scene.num_envs * agent.num_steps_per_env]
checkpoints: model_{step}.pt
adaptive_rate:
  rate: agent.learning_rate
  switch: agent.desired_kl
  fix: {agent.desired_kl: null}
init:
  hydra_args:
    - "agent.learning_rate: {loguniform: [1.0e-4, 5.0e-3]}"
    - "agent.gamma: {expr: 1 - one_minus_gamma}"
    - "agent.entropy_coef: {uniform: [0.0, 0.02]}"
    - "agent.num_learning_epochs: {int: [2, 10]}"
    - "agent.clip_param: {uniform: [0.1, 0.3]}"
