name: sb3
extends: isaac_lab
recognised_by: '--rl_library[ =]sb3\b|(^|[ /])sb3/train\w*\.py\b'
log_path: /logs/sb3/
flag_keys:
  --seed: [agent.seed, env.seed]
  --max_iterations: [agent.n_timesteps]
  --num_envs: [env.scene.num_envs]
trains_once: true
short_exit_is_crash: true
device_keys: [--device, ++agent.device]
needed_flags:
  --log_interval: sb3 logs only every 100,000 steps, so a short run logs nothing. Set --log_interval.
reward_tags: [rollout/ep_rew_mean]
rewards:
  terms: []  # even with --keep_all_info
  episode_length: rollout/ep_len_mean
progress_tags: ^(?!.*/time$)  # those count seconds
length:
  - "{--max_iterations} * agent.n_steps * env.scene.num_envs"
  - "{--max_iterations} * agent.n_steps * num_envs"
  - agent.n_timesteps
checkpoints: [model.zip, "model_{step}_steps.zip"]
# It saves in the middle of a rollout, with the weights from the rollout before.
checkpoint_step: [(step - 1) // (agent.n_steps * env.scene.num_envs) * agent.n_steps * env.scene.num_envs, step]
checkpoint_member: system_info.txt
save_interval: 1000 * env.scene.num_envs
resume_args: [--checkpoint, "{checkpoint}", "agent.n_timesteps={remaining}.0"]
resume_drops: [--max_iterations]
resume_edit: {member: data, values: {tensorboard_log: logs/sb3/continued}}  # or it logs into the old run's folder
steps_after_resume: restart
resume_distortion:  # one episode, and the time that 100 more take
  - env.episode_length_s / (env.sim.dt * env.decimation) * (env.scene.num_envs + 100)
  - length / 10
init:
  ppo:
    learning_rate: {key: agent.learning_rate, usual: 3.0e-4}
    gamma: {key: agent.gamma, usual: 0.99}
    lambda: {key: agent.gae_lambda, usual: 0.95}
    minibatch_size: {key: agent.batch_size, usual: 4096}
    epochs: {key: agent.n_epochs, usual: 10}
    log_noise: {key: agent.policy_kwargs.log_std_init}
    normalisation: {key: agent.normalize_input}
    clip: {key: agent.clip_range, usual: 0.2}
    entropy: {key: agent.ent_coef, usual: 0.01}
    rollout: {key: agent.n_steps, usual: 24}
  iterations: agent.n_timesteps / (agent.n_steps * env.scene.num_envs)
  ppo_on_cpu:
    minibatch_size: {key: agent.batch_size, usual: 256}
  runner_args:
    - "--task: {task}"
    - "# --max_iterations: 300  # the task's own by default; shorter runs make a cheaper sweep"
    - "--log_interval: 4096  # nothing is logged between two of these"
  cpu_hydra_args: ["agent.device: cpu"]
