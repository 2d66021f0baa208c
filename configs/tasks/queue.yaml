# Three trainings of the demo's cartpole, each started when a CPU is free. It needs no GPU and no Isaac Lab.
#   isaac-tune tasks --task_cfg configs/tasks/queue.yaml
tasks:
  - name: seed-1
    py_args: -m isaac_tune.demo.train --seed 1
    num_cpus: 1
    memory: 0.5GiB
  - name: seed-2
    py_args: -m isaac_tune.demo.train --seed 2
    num_cpus: 1
    memory: 0.5GiB
  - name: seed-3
    py_args: -m isaac_tune.demo.train --seed 3
    num_cpus: 1
    memory: 0.5GiB
