#!/usr/bin/env bash
# ./run demo, after the build: a rank per GPU, or two CPU ranks.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

if debian=$(scripts/fashion_mnist.sh); then
  lockstep data get fashion-mnist --mirror "$debian"
else
  lockstep data get fashion-mnist
fi

ranks=0
if [[ $(lockstep --version) == *cuda* ]]; then
  if [[ -v CUDA_VISIBLE_DEVICES ]]; then
    ranks=$(tr , '\n' <<<"$CUDA_VISIBLE_DEVICES" | grep -c '^[^-]' || true)
  else
    ranks=$(nvidia-smi --list-gpus 2>/dev/null | grep -c '^GPU' || true)
  fi
fi
((ranks > 0)) || ranks=2

command=(mpirun -n "$ranks" --bind-to none --oversubscribe
  lockstep train configs/fashion-mnist/lenet.yaml)
echo "\$ ${command[*]}" >&2
exec "${command[@]}"
