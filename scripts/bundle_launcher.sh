#!/usr/bin/env bash
# In a bundle, each command in bin/ is a link to this script. It tells Open MPI where it now lives,
# finds NVIDIA's libraries, and runs the program of the same name.
set -eu

top=$(dirname "$(dirname "$(readlink -f "$0")")")
export OPAL_PREFIX=$top/runtime PMIX_PREFIX=$top/runtime PRTE_PREFIX=$top/runtime
export PATH=$top/bin:$top/runtime/bin:$PATH LOCKSTEP_PROGRAM=$top/bin/lockstep
if ((EUID == 0)); then
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
fi

# PyTorch's set comes before the system's, since its cuDNN and NCCL are known to suit its CUDA. A
# set for another major version of CUDA is of no use.
nvidia_folders() {
  local cudart package folder
  cudart=$(<"$top/runtime/cudart-name")
  while read -r package; do
    compgen -G "$package/*/lib/$cudart" >/dev/null || continue
    for folder in "$package"/*/lib; do echo "$folder"; done
  done < <(python3 -c 'import nvidia; print(*nvidia.__path__, sep="\n")' 2>/dev/null)
  for folder in "${CUDA_HOME:-/usr/local/cuda}"/lib{64,}; do
    [[ ! -d $folder ]] || echo "$folder"
  done
}

# Before NVIDIA's libraries are chosen, since PyTorch finds its own.
if [[ ${0##*/} == lockstep-benchmark ]]; then exec python3 "$top/bench/gpu.py" "$@"; fi
if [[ -f $top/runtime/cudart-name && ${0##*/} != mpirun ]]; then
  while read -r folder; do
    export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$folder
  done < <(nvidia_folders)
fi
exec "$top/runtime/bin/${0##*/}" "$@"
