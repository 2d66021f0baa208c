name: rl_games
extends: isaac_lab
recognised_by: '--rl_library[ =]rl_games\b|(^|[ /])rl_games/train\w*\.py\b'
log_path: /logs/rl_games/
flag_keys:
  --seed: [agent.params.seed, env.seed]
  --max_iterations: [agent.params.config.max_epochs]
  --num_envs: [env.scene.num_envs]
trains_once: true
short_exit_is_crash: true
device_keys: [--device, agent.params.config.device, agent.params.config.device_name]
reward_tags: [rewards/iter]
progress_tags: /iter$|^Episode/
length: ["{--max_iterations}", agent.params.config.max_epochs]
env_steps: [env.scene.num_envs * agent.params.config.horizon_length, "{--num_envs} * agent.params.config.horizon_length"]
# Isaac Lab prints no line of its own up to 2.3.0, and Isaac Sim's exit loses the last scalars.
end_line: 'Training time: [\d.]+ seconds|MAX (EPOCHS|FRAMES) NUM!|Network won!|[Cc]ustom[ _]stop'
end_line_is_proof: true
checkpoints: ["last_*ep_{step}*rew_*.pth", "last_*.pth", "*.pth"]
save_interval: agent.params.config.save_frequency
save_interval_key: agent.params.config.save_frequency
resume_args: [--checkpoint, "{checkpoint}", --max_iterations, "{length}"]
resume_distortion:  # one episode, and the time that 100 more take
  - env.episode_length_s / (env.sim.dt * env.decimation) * (1 + 100 / env.scene.num_envs) / agent.params.config.horizon_length
  - length / 10
health: {rate: info/last_lr, rate_floor: 1.0e-6, entropy: losses/entropy}
adaptive_rate:
  rate: agent.params.config.learning_rate
  switch: agent.params.config.lr_schedule
  adaptive_values: [adaptive]
  fix: {agent.params.config.lr_schedule: null}
init:
  ppo:
    learning_rate: {key: agent.params.config.learning_rate, usual: 5.0e-4}
    kl_target: {key: agent.params.config.kl_threshold, usual: 0.008}
    gamma: {key: agent.params.config.gamma, usual: 0.99}
    lambda: {key: agent.params.config.tau, usual: 0.95}
    minibatch_size: {key: agent.params.config.minibatch_size, usual: 8192}
    epochs: {key: agent.params.config.mini_epochs, usual: 5}
    log_noise: {key: agent.params.network.space.continuous.sigma_init.val, usual: 0}
    normalisation: {key: agent.params.config.normalize_input, usual: true}
    clip: {key: agent.params.config.e_clip, usual: 0.2}
    entropy: {key: agent.params.config.entropy_coef, usual: 0.0}
    rollout: {key: agent.params.config.horizon_length, usual: 24}
  iterations: agent.params.config.max_epochs
  ppo_on_cpu:
    minibatch_size: {key: agent.params.config.minibatch_size, usual: 512}
  cpu_hydra_args:
    - "agent.params.config.device: cpu"
    - "agent.params.config.device_name: cpu"
    - "+agent.params.torch_threads: 1"
