# This machine, with a rank on each of two GPUs.
#   lockstep launch configs/imagenet/resnet50.yaml --cluster cluster/workstation.yaml
gpus_per_node: 2
restarts: 1
