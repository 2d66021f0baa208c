# mjlab trains with rsl_rl, and reads its whole configuration from dotted flags.
name: mjlab
extends: generic
recognised_by: '(^|[ /])train(\.py)? Mjlab-|(^|[ /])mjlab[./]scripts[./]train(\.py)?( |$)'
arguments: {booleans: words, lists: tuples, dicts: dotted, nulls: word}  # it refuses a list where it has a tuple
seed_arg: --agent.seed
flag_keys: {}
trains_once: true
short_exit_is_crash: true
reward_tags: [Train/mean_reward]
progress_tags: ^(?!.*/time$)  # those count seconds
length: agent.max_iterations - 1
length_after_resume: additional
env_steps: env.scene.num_envs * agent.num_steps_per_env
end_line: null
checkpoints: model_{step}.pt
save_interval: agent.save_interval
save_interval_key: --agent.save-interval
# It takes no path, and trains the checkpoint's iteration again.
resume_args:
  - --agent.resume
  - "True"
  - --agent.load-run
  - continued
  - --agent.load-checkpoint
  - "{checkpoint_name}"
  - --agent.max-iterations
  - "{remaining + 1}"
resume_drops: [--wandb-run-path, --wandb-checkpoint-name]  # they would win over the local checkpoint
resume_folder: continued
loads_old_run: {when: '--agent\.resume[ =]True', name_args: [--agent.load-run, --agent.load_run]}
resume_distortion:  # one episode, and the time that 100 more take
  - env.episode_length_s / (env.sim.mujoco.timestep * env.decimation) * (1 + 100 / env.scene.num_envs) / agent.num_steps_per_env
  - length / 10
play:
  replace: '(?<![^/.])train(?=(\.py)?$)'
  by: play
  args: [--checkpoint-file, "{checkpoint}"]
python:
  name: cfg
  places:
    env: the function that makes the environment's configuration, before it returns
    agent: the function that makes the runner's configuration, before it returns
  dicts: [rewards, curriculum, events, commands, actions, observations, terms, terminations, distribution_cfg]
health: {rate: Loss/learning_rate, rate_floor: 1.0e-5}
adaptive_rate:
  rate: agent.algorithm.learning_rate
  switch: agent.algorithm.schedule
  adaptive_values: [adaptive]
  fix: {--agent.algorithm.schedule: fixed}
init:
  task: Mjlab-Cartpole-Balance
  command: uv run train
  runner_args:
    - "task: {task}  # a key without a dash passes only its value"
    - "--agent.logger: tensorboard"
    - "# --agent.max-iterations: 300  # the task's own by default; shorter runs make a cheaper sweep"
  ppo:
    learning_rate: {key: --agent.algorithm.learning-rate, usual: 1.0e-3}
    kl_target: {key: --agent.algorithm.desired-kl, usual: 0.01}
    gamma: {key: --agent.algorithm.gamma, usual: 0.99}
    lambda: {key: --agent.algorithm.lam, usual: 0.95}
    minibatches: {key: --agent.algorithm.num-mini-batches, usual: 4}
    epochs: {key: --agent.algorithm.num-learning-epochs, usual: 5}
    noise: {key: --agent.actor.distribution-cfg.init-std}
    normalisation: {key: --agent.actor.obs-normalization, also: --agent.critic.obs-normalization}
    clip: {key: --agent.algorithm.clip-param, usual: 0.2}
    entropy: {key: --agent.algorithm.entropy-coef, usual: 0.005}
    rollout: {key: --agent.num-steps-per-env, usual: 24}
  iterations: agent.max_iterations
  iterations_flag: --agent.max-iterations
  gpu_runner_args: ["--env.scene.num-envs: 4096"]
  cpu_runner_args: ["--gpu-ids: null", "--env.scene.num-envs: 64"]
