# What Isaac Lab's training scripts have in common, and all that is known of one whose library is not.
name: isaac_lab
extends: generic
recognised_by: '(^|[ /])isaaclab(\.sh)?( |$)'
arguments: hydra
if_command:
  '--rl_library[ =]|(^|[ /])isaaclab(\.sh)? train(_multigpu)?( |$)':  # Isaac Lab 3.0
    arguments: {overrides: isaac_lab}
    benchmark: &benchmark
      replace: ^train(_multigpu)?$
      by: benchmark play
      keep_flags: [--rl_library, --task, --agent, --algorithm, --ml_framework, --device, --num_envs, --seed]
      # It scores finished episodes only, so it plays two.
      args:
        --checkpoint {checkpoint} --output_path {output_dir}
        --num_steps "{ceil(2 * env.episode_length_s / (env.sim.dt * env.decimation)) | 2000}"
  '^(?=.*(--rl_library[ =]|(^|[ /])isaaclab(\.sh)? train(_multigpu)?( |$)))(?=.*--device[ =]cpu)':  # there, --device does not reach the simulation
    benchmark:
      <<: *benchmark
      args:
        --checkpoint {checkpoint} --output_path {output_dir} env.sim.device=cpu
        --num_steps "{ceil(2 * env.episode_length_s / (env.sim.dt * env.decimation)) | 2000}"
seed_arg: --seed
flag_keys:
  --seed: [agent.seed, agent.params.seed, env.seed]
  --max_iterations: [agent.max_iterations, agent.trainer.timesteps, agent.n_timesteps, agent.params.config.max_epochs]
  --num_envs: [env.scene.num_envs]
play:
  replace: '(?<![^/])train(_multigpu)?(?=(\.py)?$)'
  by: play
  keep_flags: [--rl_library, --task, --agent, --algorithm, --ml_framework, --device, --num_envs, --enable_cameras]
  args: [--checkpoint, "{checkpoint}"]
init:
  task: Isaac-Cartpole
  runner_args:
    - "--task: {task}"
    - "# --max_iterations: 300  # the task's own by default; shorter runs make a cheaper sweep"
  iterations_flag: --max_iterations
  gpu_runner_args: ["# --num_envs: 4096"]
  cpu_runner_args: ["--device: cpu", "--num_envs: 64"]
