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
env_steps: [env.scene.num_envs * agent.params.config.horizon_length]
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
adaptive_rate:
  rate: agent.params.config.learning_rate
  switch: agent.params.config.lr_schedule
  adaptive_values: [adaptive]
  fix: {agent.params.config.lr_schedule: null}
init:
  hydra_args:
    - "agent.params.config.learning_rate: {loguniform: [1.0e-4, 5.0e-3]}"
    - "agent.params.config.gamma: {expr: 1 - one_minus_gamma}"
    - "agent.params.config.entropy_coef: {uniform: [0.0, 0.02]}"
    - "agent.params.config.mini_epochs: {int: [2, 10]}"
    - "agent.params.config.e_clip: {uniform: [0.1, 0.3]}"
  cpu_hydra_args:
    - "agent.params.config.device: cpu"
    - "agent.params.config.device_name: cpu"
    - "agent.params.config.minibatch_size: 512"
    - "+agent.params.torch_threads: 1"
