name: skrl
extends: isaac_lab
recognised_by: '--rl_library[ =]skrl\b|(^|[ /])skrl/train\w*\.py\b'
log_path: /logs/skrl/
flag_keys:
  --seed: [agent.seed, env.seed]
  --max_iterations: [agent.trainer.timesteps]
  --num_envs: [env.scene.num_envs]
trains_once: true
short_exit_is_crash: true
device_keys: [--device]
reward_tags: [Reward / Total reward (mean)]
progress_tags: ^(?!.*/time$)  # those count seconds
length: ["{--max_iterations} * agent.agent.rollouts", agent.trainer.timesteps]
env_steps: [env.scene.num_envs, num_envs]
end_line_is_proof: true
checkpoints: ["agent_{step}.pt", "agent_{step}.pickle", "best_agent.*"]
save_interval: [agent.agent.experiment.checkpoint_interval, length // 10]
save_interval_key: agent.agent.experiment.checkpoint_interval
resume_args:
  - --checkpoint
  - "{checkpoint}"
  - "agent.trainer.timesteps={remaining}"
  # As `auto`, these two would shrink with the shorter launch.
  - "++agent.agent.experiment.write_interval={agent.agent.experiment.write_interval | max(1, length // 100)}"
  - "++agent.agent.experiment.checkpoint_interval={agent.agent.experiment.checkpoint_interval | max(1, length // 10)}"
resume_drops: [--max_iterations]
steps_after_resume: restart
resume_distortion:  # one episode
  - env.episode_length_s / (env.sim.dt * env.decimation)
  - length / 10
health: {rate: Learning / Learning rate, rate_floor: 1.0e-6}
adaptive_rate:
  rate: agent.agent.learning_rate
  switch: agent.agent.learning_rate_scheduler
  adaptive_values: [KLAdaptiveLR]
  fix: {agent.agent.learning_rate_scheduler: null, agent.agent.learning_rate_scheduler_kwargs: {}}
init:
  ppo:
    learning_rate: {key: agent.agent.learning_rate, usual: 5.0e-4}
    kl_target: {key: agent.agent.learning_rate_scheduler_kwargs.kl_threshold, usual: 0.008}
    gamma: {key: agent.agent.discount_factor, usual: 0.99}
    lambda: {key: agent.agent.lambda, usual: 0.95}
    minibatches: {key: agent.agent.mini_batches, usual: 4}
    epochs: {key: agent.agent.learning_epochs, usual: 5}
    log_noise: {key: agent.models.policy.initial_log_std, usual: 0.0}
    normalisation: {key: agent.agent.state_preprocessor, usual: RunningStandardScaler, options: [null, RunningStandardScaler]}
    clip: {key: agent.agent.ratio_clip, usual: 0.2}
    entropy: {key: agent.agent.entropy_loss_scale, usual: 0.0}
    rollout: {key: agent.agent.rollouts, usual: 24}
  iterations: agent.trainer.timesteps / agent.agent.rollouts
