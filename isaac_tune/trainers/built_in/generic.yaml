# Any trainer that is not recognised. It may be derived from Isaac Lab's scripts, so their habits are looked for.
name: generic
flag_keys:
  --num_envs: [env.scene.num_envs]
length: "{--max_iterations} - 1"
length_after_resume: unknown
end_line: 'Training time: [\d.]+ seconds'
checkpoints: ["*.pt", "*.pth", "*.ckpt", "*.safetensors", "model*.zip", best_model.zip, "*.cleanrl_model"]
policy: (?i)policy|actor|model|agent
not_policy: (?i)(^|[^a-z])(optim\w*|opt|scheduler|scaler|(?<!actor.)critics?|discriminator|normali[sz]er|vecnormalize|buffer|replay|rng)([^a-z]|$)
timing_tags: (?i)time|fps|sps|perf|speed|second|per_sec|/s$|throughput|duration|elapsed|memory|[cg]pu
curriculum_tags: (^|/ ?)Curriculum/
config_dump: {agent: params/agent.yaml, env: params/env.yaml}
reward_weights: 'env\..*(rew_scale|reward\w*(scale|weight)|rewards\.)'
writer_folder: summaries|PPO_1
output_dirs: [logs, outputs, multirun, runs, wandb]  # where Isaac Lab, Hydra, TensorBoard and W&B write
loads_old_run:
  when: '(^| )(--resume( |$)|--load_run[ =]|--checkpoint[ =](latest|best)( |$)|\+*agent\.(resume=[Tt]rue|load_run=))|[Dd]istillation'
  name_args: [--load_run, agent.load_run]
records:
  manifest: run.json
  task: [manifest.task, env_id, env, agent.experiment_name, agent.params.config.name, agent.agent.experiment.directory]
  seed: [agent.seed, agent.params.seed, env.seed, seed]
  folder: env.log_dir
  incidental: '^env\.(log_dir|viewer|video_recorder\w*|io_descriptors_output_dir)(\.|$)|^agent\.(run_name|experiment_name|run_tags|logger|(wandb|neptune)_\w+|save_interval|load_run|load_checkpoint|agent\.experiment\.\w+|params\.(load_path|config\.(train_dir|full_experiment_name|save_frequency)))$|^(exp_name|uuid|log_folder|tensorboard_log|track|capture_video|wandb_\w+)$'
  resumed: [agent.resume, agent.params.load_checkpoint, trained_agent]
  command: command.txt
  code: git/*.diff
rewards:
  terms: ["Episode_Reward/{name}", "Episode/Episode_Reward/{name}", "Info / Episode_Reward/{name}"]
  weights: ["env.rewards.{name}.weight", "env.{name}_reward_scale", "env.rew_scale_{name}"]
  episode_length: [Train/mean_episode_length, Episode / Total timesteps (mean), episode_lengths/iter]
  longest_episode:
    - ceil(env.episode_length_s / (env.sim.dt * env.decimation) - 1e-6)
    - ceil(env.episode_length_s / (env.sim.mujoco.timestep * env.decimation) - 1e-6)
  episode_seconds: env.episode_length_s
  success: [Metrics/success_rate, Episode/Metrics/success_rate]
  alive_function: '[:.]is_alive$'
  survival_function: '[:.]survival_success_rate$'
  curricula: env.curriculum
  weight_of:  # Isaac Lab's direct tasks, ANYmal and the cabinet, and the tasks that were copied from them
    track_lin_vel_xy_exp: env.lin_vel_reward_scale
    track_ang_vel_z_exp: env.yaw_rate_reward_scale
    lin_vel_z_l2: env.z_vel_reward_scale
    ang_vel_xy_l2: env.ang_vel_reward_scale
    dof_torques_l2: env.joint_torque_reward_scale
    dof_acc_l2: env.joint_accel_reward_scale
    action_rate_l2: env.action_rate_reward_scale
    undesired_contacts: env.undesired_contact_reward_scale
    flat_orientation_l2: env.flat_orientation_reward_scale
    open_drawer_bonus: env.open_drawer_reward_scale
health:
  noise: [Policy/mean_std, Policy/mean_noise_std, Policy / Standard deviation, train/std]
  value_loss: [Loss/value, Loss/value_function, Loss / Value loss, losses/c_loss, train/value_loss, Loss/loss_critic]
  endings: (^|/ ?)Episode_Termination/
  terminations: env.terminations
  falling_function: '[:.](is_terminated(_term)?|terminated_penalty)$'
python:
  places: {env: "the environment's configuration class, at the end of __post_init__"}
