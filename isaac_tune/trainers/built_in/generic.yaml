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
