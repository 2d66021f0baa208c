# CleanRL's scripts save only at their end, and cannot go on from that file.
name: cleanrl
extends: generic
recognised_by: '(^| |(?<!/home)/)cleanrl/\w+\.py( |$)|-m cleanrl\.\w+( |$)'
arguments: tyro
seed_arg: --seed
flag_keys: {}
reward_tags: [charts/episodic_return]
progress_tags: ^(charts|losses)/  # the evaluation after training counts episodes
length:
  - total_timesteps // (num_envs * num_steps) * num_envs * num_steps  # PPO trains whole rollouts only
  - total_timesteps - 1
length_after_resume: total
end_line: null
checkpoints: "*.cleanrl_model"
config_dump: {}
config_table: hyperparameters
writer_folder: null
init:
  task: Pendulum-v1
  command: python cleanrl/ppo_continuous_action.py
  runner_args:
    - "--env-id: {task}"
    - "# --total-timesteps: 100000  # the script's own by default; shorter runs make a cheaper sweep"
    - "--save-model: true  # remove it for a script that cannot save, such as ppo.py"
  ppo:
    learning_rate: {key: --learning-rate, usual: 3.0e-4}
    gamma: {key: --gamma, usual: 0.99}
    lambda: {key: --gae-lambda, usual: 0.95}
    minibatches: {key: --num-minibatches, usual: 32}
    epochs: {key: --update-epochs, usual: 10}
    clip: {key: --clip-coef, usual: 0.2}
    entropy: {key: --ent-coef, usual: 0.0}
    rollout: {key: --num-steps, usual: 2048}
  cpu_runner_args: ["--cuda: false"]
