#!/usr/bin/env bash
# Builds with GCC's sanitizers, and runs the tests.
# Usage: ./run exec scripts/sanitize.sh (address | thread) [PYTEST_ARGUMENT...]
# `address` includes undefined behaviour. Reports are left in build-NAME/reports.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

kind=${1:?address or thread}
build=$PWD/build-$kind
prefix=$(dirname "$(dirname "$(command -v protoc)")")
# NDEBUG_SANITIZER keeps the layouts of Abseil's types as protobuf's library has them.
flags="-O1 -g1 -DNDEBUG -DNDEBUG_SANITIZER -fsanitize=${kind/address/address,undefined}"
cmake -S . -B "$build" -G Ninja --log-level=NOTICE -DCMAKE_BUILD_TYPE=Sanitize -DLOCKSTEP_CUDA=OFF \
  -DLOCKSTEP_TESTS=ON "-DCMAKE_CXX_COMPILER=$prefix/bin/x86_64-conda-linux-gnu-g++" \
  "-DCMAKE_CXX_FLAGS=$flags" "-DCMAKE_PREFIX_PATH=$prefix" "-DMPI_HOME=$prefix"
cmake --build "$build" --parallel "$(nproc)"

rm -rf "$build/reports"
mkdir "$build/reports"
# MPI and OpenMP keep their memory to the end, and MPI's hooks on mmap clash with the sanitizers'.
# So does the address that PMIx wants for its shared memory.
export OMPI_MCA_memory=^patcher UCX_MEM_EVENTS=n PMIX_MCA_gds=hash
options="log_path=$build/reports/report:allocator_may_return_null=1"
export ASAN_OPTIONS=$options:detect_leaks=0:detect_container_overflow=0
export UBSAN_OPTIONS=$options:print_stacktrace=1
export TSAN_OPTIONS=$options:ignore_noninstrumented_modules=1
export PATH=$build:$PATH
# libgomp's barriers are invisible to the thread sanitizer, so every shared loop would look a race.
[[ $kind == thread ]] && export OMP_THREAD_LIMIT=1

status=0
ctest --test-dir "$build" --output-on-failure --exclude-regex allocation || status=1
# Left out are the tests that cap or search a process's memory, that use ./build, and whose ranks on
# other hosts would not get these options.
capped="not (test_limits or cannot_fit or caffes_databases_train or flipped_bit or download_to_model)"
python -m pytest -k "$capped and not (test_bundle or test_install or run_exec or hosts)" "${@:2}" || status=1
grep -rh '^SUMMARY\|runtime error' "$build/reports" | sort | uniq -c || exit "$status"
exit 1
