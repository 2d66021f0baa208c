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
init:
  task: Pendulum-v1
  command: python -m rl_zoo3.train
  runner_args:
    - "--algo: ppo"
    - "--env: {task}"
    - "--tensorboard-log: runs"
    - "# --n-timesteps: 50000  # the zoo's own by default; shorter runs make a cheaper sweep"
    - "--hyperparams:"
    - "  learning_rate: {loguniform: [1.0e-4, 5.0e-3]}"
    - "  gamma: {expr: 1 - one_minus_gamma}"
    - "  ent_coef: {uniform: [0.0, 0.02]}"
    - "  n_epochs: {int: [2, 10]}"
    - "  clip_range: {uniform: [0.1, 0.3]}"
  cpu_runner_args: ["--device: cpu"]
