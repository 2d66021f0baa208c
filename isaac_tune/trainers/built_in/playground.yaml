# MuJoCo Playground's train_jax_ppo.py, which trains with Brax. It logs and saves only when it evaluates.
name: playground
extends: generic
recognised_by: '(^|[ /.])train[-_]jax[-_]ppo(\.py)?( |$)'
arguments: {booleans: words, lists: commas, dicts: flat_json, separator: equals}  # absl takes `--x False` for true
seed_arg: --seed
flag_keys:
  --action_repeat: ppo.action_repeat
  --batch_size: ppo.batch_size
  --clipping_epsilon: ppo.clipping_epsilon
  --discounting: ppo.discounting
  --entropy_cost: ppo.entropy_cost
  --episode_length: ppo.episode_length
  --learning_rate: ppo.learning_rate
  --max_grad_norm: ppo.max_grad_norm
  --normalize_observations: ppo.normalize_observations
  --num_envs: ppo.num_envs
  --num_evals: ppo.num_evals
  --num_minibatches: ppo.num_minibatches
  --num_timesteps: ppo.num_timesteps
  --num_updates_per_batch: ppo.num_updates_per_batch
  --policy_hidden_layer_sizes: ppo.network_factory.policy_hidden_layer_sizes
  --reward_scaling: ppo.reward_scaling
  --unroll_length: ppo.unroll_length
  --value_hidden_layer_sizes: ppo.network_factory.value_hidden_layer_sizes
needed_flags:
  --use_tb: "Playground writes nothing for TensorBoard unless it is asked to. Add `--use_tb: true`, and install tensorboardX beside it."
reward_tags: [eval/episode_reward, episode/sum_reward]
progress_tags: ^(eval|training|episode)/
timing_tags: /(sps|walltime|epoch_eval_time)$
first_silence: 7200  # it compiles its training step, and then trains up to a quarter of the run
# Between two evaluations it trains whole batches, and as many of them between any two resets. So it overshoots.
save_interval:
  - >-
    ceil(ppo.num_timesteps / max(ppo.num_evals - 1, 1)
    / (ppo.batch_size * ppo.unroll_length * ppo.num_minibatches * ppo.action_repeat * max(ppo.num_resets_per_eval, 1)))
    * ppo.batch_size * ppo.unroll_length * ppo.num_minibatches * ppo.action_repeat * max(ppo.num_resets_per_eval, 1)
  - >-
    ceil(ppo.num_timesteps / max(ppo.num_evals - 1, 1)
    / (ppo.batch_size * ppo.unroll_length * ppo.num_minibatches * ppo.action_repeat))
    * ppo.batch_size * ppo.unroll_length * ppo.num_minibatches * ppo.action_repeat
save_interval_key: the steps between evaluations, by raising --num_evals
length:
  - >-
    max(ppo.num_evals - 1, 1) * ceil(ppo.num_timesteps / max(ppo.num_evals - 1, 1)
    / (ppo.batch_size * ppo.unroll_length * ppo.num_minibatches * ppo.action_repeat * max(ppo.num_resets_per_eval, 1)))
    * ppo.batch_size * ppo.unroll_length * ppo.num_minibatches * ppo.action_repeat * max(ppo.num_resets_per_eval, 1)
  - >-
    max(ppo.num_evals - 1, 1) * ceil(ppo.num_timesteps / max(ppo.num_evals - 1, 1)
    / (ppo.batch_size * ppo.unroll_length * ppo.num_minibatches * ppo.action_repeat))
    * ppo.batch_size * ppo.unroll_length * ppo.num_minibatches * ppo.action_repeat
length_after_resume: total
end_line: '^Done training\.'
end_line_is_proof: true
may_fail_after_end: true  # it renders a video, which needs a display and ffmpeg
trains_once: true
checkpoints: checkpoints/{step}
checkpoint_member: ppo_network_config.json
# It takes the latest checkpoint of a folder. With these evaluations, it goes on at the same pace.
resume_args:
  - --load_checkpoint_path={latest_dir}
  - --num_timesteps={remaining}
  - --num_evals={ceil(remaining / save_interval) + 1}
steps_after_resume: restart
loads_old_run: null
play:
  replace: '(?<=train.jax.)ppo'
  by: ppo
  keep_flags:
    - --env_name
    - --impl
    - --playground_config_overrides
    - --vision
    - --normalize_observations
    - --policy_hidden_layer_sizes
    - --value_hidden_layer_sizes
    - --policy_obs_key
    - --value_obs_key
    - --episode_length
    - --action_repeat
    - --num_envs  # it builds its training environments even to play
    - --batch_size
    - --num_minibatches
  args: [--play_only, "--load_checkpoint_path={latest_dir}"]
config_dump: {playground_config_overrides: checkpoints/config.json}  # the environment's, with the overrides applied
config_printed: {ppo: "PPO Training Parameters:"}
writer_folder: null
reward_weights: 'playground_config_overrides\.reward_config\.'
rewards:
  terms: eval/episode_reward/{name}
  needs_weight: true  # it also logs NAME_std, and some tasks log parts that have no weight
  logged_as: episode_sum
  sum_factor: playground_config_overrides.ctrl_dt
  weights: playground_config_overrides.reward_config.scales.{name}
  weight_of: {}
  episode_length: eval/avg_episode_length
  longest_episode: ppo.episode_length
  episode_seconds: []
  success: eval/episode_reward/success  # a count, which no weight scales
  curricula: null
python:
  name: config
  places: {playground_config_overrides: "the task's default_config, before it returns"}
init:
  task: CartpoleBalance
  command: train-jax-ppo
  runner_args:
    - "--env_name: {task}"
    - "--use_tb: true  # it logs only if tensorboardX is installed"
    - "--num_videos: 0"
  weights_flag: --playground_config_overrides
  ppo:  # not the sizes of the batch or the rollout: they change by how much it overshoots
    learning_rate: {key: --learning_rate, usual: 3.0e-4}
    gamma: {key: --discounting, usual: 0.97}
    epochs: {key: --num_updates_per_batch, usual: 4}
    clip: {key: --clipping_epsilon, usual: 0.3}
    entropy: {key: --entropy_cost, usual: 0.01}
  gpu_runner_args:
    - "# --num_timesteps: 50000000  # the task's own by default; shorter runs make a cheaper sweep"
  cpu_runner_args:  # with more environments or evaluations, its resets would cut every episode very short
    - "--num_timesteps: 256000  # enough to try it out, and too few to master a task"
    - "--num_evals: 11  # each is one point of the curve, and one checkpoint"
    - "--num_envs: 16"
    - "--num_eval_envs: 16"
    - "--batch_size: 16"
    - "--num_minibatches: 4"
    - "--unroll_length: 20"
  cpu_env: ["JAX_PLATFORMS: cpu"]
