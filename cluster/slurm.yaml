# Four nodes of a SLURM partition. At each time limit the job saves and goes back into the queue.
slurm:
  partition: gpu
  nodes: 4
gpus_per_node: 8
cores_per_node: 96
time_limit: 4h
environment:
  NCCL_DEBUG: WARN
restarts: 3
