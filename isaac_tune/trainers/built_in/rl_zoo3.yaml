# rl-baselines3-zoo. It has no resume_args: its --trained-agent starts every schedule again.
name: rl_zoo3
extends: generic
recognised_by: '(^|[ /])rl_zoo3[ ./]train(\.py)?( |$)|(^|[ /])rl-baselines3-zoo/train\.py( |$)'
arguments: {dicts: python_pairs}  # it evaluates each value as Python
seed_arg: --seed
flag_keys: {}
needed_flags:
  --tensorboard-log: "The zoo writes nothing for TensorBoard unless it is given a folder. Add `--tensorboard-log: runs`."
if_command:
  ' (-tb|--track)\b':
    needed_flags: {}
trains_once: true
reward_tags: [rollout/ep_rew_mean]
progress_tags: ^(rollout|time)/  # an evaluation writes the others in the middle of a rollout
length: [n_timesteps, "{-n}", hyperparams.n_timesteps]
length_after_resume: total
end_line: '^Saving to '
checkpoints: ["*_*/*-v*.zip", "rl_model_{step}_steps.zip", best_model.zip]
config_dump: {"": "*_*/*/args.yml", hyperparams: "*_*/*/config.yml"}
writer_folder: null
play:
  replace: '(?<![^/.])train(?=(\.py)?$)'
  by: enjoy
  keep_flags: [--algo, --env, --gym-packages, --env-kwargs, --device]
  args: [--folder, "{checkpoint_dir}/../..", --exp-id, "0"]
  if_checkpoint:
    ^best_model: [--load-best]
    ^rl_model_: [--load-checkpoint, "{step}"]
init:
  task: Pendulum-v1
  command: python -m rl_zoo3.train
  runner_args:
    - "--algo: ppo"
    - "--env: {task}"
    - "--tensorboard-log: runs"
    - "# --n-timesteps: 50000  # the zoo's own by default; shorter runs make a cheaper sweep"
  ppo_flag: --hyperparams
  ppo:
    learning_rate: {key: learning_rate, usual: 3.0e-4}
    gamma: {key: gamma, usual: 0.99}
    lambda: {key: gae_lambda, usual: 0.95}
    minibatch_size: {key: batch_size, usual: 64}
    epochs: {key: n_epochs, usual: 10}
    normalisation: {key: normalize, usual: false}
    clip: {key: clip_range, usual: 0.2}
    entropy: {key: ent_coef, usual: 0.0}
    rollout: {key: n_steps, usual: 2048}
  cpu_runner_args: ["--device: cpu"]
