# Machines that this one reaches by ssh without a password, and that share a file system.
hosts: [node1, node2, node3, node4]
gpus_per_node: 8
interface: eth0
environment:
  NCCL_DEBUG: WARN
restarts: 3
