#!/usr/bin/env bash
# ./run test, after the build.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

ctest --test-dir build --output-on-failure --no-tests=error
if [[ -e /dev/nvidiactl && $(lockstep --version) == *cuda* ]]; then
  scripts/gpu_check.sh
fi
# Many tests only wait, and a waiting OpenMP thread must not hold a core that another test needs.
OMP_WAIT_POLICY=passive python -m pytest --numprocesses 3 --dist loadfile
