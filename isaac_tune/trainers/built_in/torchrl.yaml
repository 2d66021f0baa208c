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
env_steps: [env.scene.num_envs * agent.num_steps_per_env, "{--num_envs} * agent.num_steps_per_env"]
checkpoints: model_{step}.pt
health: {rate: Policy/learning_rate, rate_floor: 1.0e-5, entropy: Policy/entropy, is_reward_per_step: true}
adaptive_rate:
  rate: agent.learning_rate
  switch: agent.desired_kl
  fix: {agent.desired_kl: null}
init:
  ppo:
    learning_rate: {key: agent.learning_rate, usual: 1.0e-3}
    kl_target: {key: agent.desired_kl, usual: 0.01}
    gamma: {key: agent.gamma, usual: 0.99}
    lambda: {key: agent.lam, usual: 0.95}
    minibatches: {key: agent.num_mini_batches, usual: 4}
    epochs: {key: agent.num_learning_epochs, usual: 5}
    noise: {key: agent.init_noise_std, usual: 1.0}
    clip: {key: agent.clip_param, usual: 0.2}
    entropy: {key: agent.entropy_coef, usual: 0.005}
