#!/usr/bin/env bash
# ./run test, after the build.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Tests run side by side, so a waiting OpenMP thread must not hold a core that another one needs.
OMP_WAIT_POLICY=passive ctest --test-dir build --parallel 2 --output-on-failure --no-tests=error
if [[ -e /dev/nvidiactl && $(lockstep --version) == *cuda* ]]; then
  scripts/gpu_check.sh
fi
# Many of these only wait.
OMP_WAIT_POLICY=passive python -m pytest --numprocesses 3 --dist loadfile
