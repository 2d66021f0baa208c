# One Isaac Lab training across two hosts. Put your hosts' names in, and run it from Isaac Lab's folder:
#   isaac-tune tasks --task_cfg two_nodes.yaml
concurrent: true
tasks:
  - name: rank-0
    py_args: >
      -m torch.distributed.run --nnodes=2 --nproc_per_node=1 --node_rank=0 --master_addr=host-a --master_port=5555
      scripts/reinforcement_learning/rsl_rl/train.py --task=Isaac-Cartpole-v0 --distributed
    num_gpus: 1
    num_cpus: 8
    memory: 16GiB
    node: {hostname: host-a}
  - name: rank-1
    py_args: >
      -m torch.distributed.run --nnodes=2 --nproc_per_node=1 --node_rank=1 --master_addr=host-a --master_port=5555
      scripts/reinforcement_learning/rsl_rl/train.py --task=Isaac-Cartpole-v0 --distributed
    num_gpus: 1
    num_cpus: 8
    memory: 16GiB
    node: {hostname: host-b}
