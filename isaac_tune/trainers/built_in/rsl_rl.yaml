name: rsl_rl
extends: isaac_lab
recognised_by: '--rl_library[ =]rsl_rl\b|^(?!.*--rl_library).*isaaclab(\.sh)? train_multigpu( |$)|(^|[ /])rsl_rl/train\w*\.py\b'
log_path: /logs/rsl_rl/
flag_keys:
  --seed: [agent.seed, env.seed]
  --max_iterations: [agent.max_iterations]
  --num_envs: [env.scene.num_envs]
trains_once: true
short_exit_is_crash: true
device_keys: [--device, agent.device]
reward_tags: [Train/mean_reward, Training/mean_reward]
progress_tags: ^(?!.*/time$)  # those count seconds
length: ["{--max_iterations} - 1", agent.max_iterations - 1]
length_after_resume: additional
env_steps: [env.scene.num_envs * agent.num_steps_per_env, "{--num_envs} * agent.num_steps_per_env"]
end_line_is_proof: true
checkpoints: model_{step}.pt
save_interval: agent.save_interval
save_interval_key: agent.save_interval
# It trains the checkpoint's iteration again. Isaac Lab 2.x takes no path, and starts over without --resume.
resume_args: [--resume, --load_run, continued, --checkpoint, "{checkpoint_name}", --max_iterations, "{remaining + 1}"]
resume_folder: continued
resume_distortion:  # one episode, and the time that 100 more take
  - env.episode_length_s / (env.sim.dt * env.decimation) * (1 + 100 / env.scene.num_envs) / agent.num_steps_per_env
  - length / 10
if_command:
  '--rl_library[ =]|(^|[ /])isaaclab(\.sh)? train(_multigpu)?( |$)':  # Isaac Lab 3.0
    resume_args: [--checkpoint, "{checkpoint}", --max_iterations, "{remaining + 1}"]
    resume_folder: null
python:
  places:
    env: the environment's configuration class, at the end of __post_init__
    agent: the runner's configuration class, at the end of __post_init__
health: {rate: Loss/learning_rate, rate_floor: 1.0e-5}
adaptive_rate:
  rate: agent.algorithm.learning_rate
  switch: agent.algorithm.schedule
  adaptive_values: [adaptive]
  fix: {agent.algorithm.schedule: fixed}
init:
  ppo:
    learning_rate: {key: agent.algorithm.learning_rate, usual: 1.0e-3}
    kl_target: {key: agent.algorithm.desired_kl, usual: 0.01}
    gamma: {key: agent.algorithm.gamma, usual: 0.99}
    lambda: {key: agent.algorithm.lam, usual: 0.95}
    minibatches: {key: agent.algorithm.num_mini_batches, usual: 4}
    epochs: {key: agent.algorithm.num_learning_epochs, usual: 5}
    noise: {key: agent.actor.distribution_cfg.init_std, usual: 1.0}
    normalisation: {key: agent.actor.obs_normalization, usual: false, also: agent.critic.obs_normalization}
    clip: {key: agent.algorithm.clip_param, usual: 0.2}
    entropy: {key: agent.algorithm.entropy_coef, usual: 0.005}
    rollout: {key: agent.num_steps_per_env, usual: 24}
  iterations: agent.max_iterations
  ppo_in_isaac_lab_2:
    noise: {key: agent.policy.init_noise_std, usual: 1.0}
    normalisation:
      key: agent.empirical_normalization
      replaced_by: [agent.policy.actor_obs_normalization, agent.policy.critic_obs_normalization]  # from 2.3 on
  cpu_hydra_args: ["agent.device: cpu"]
