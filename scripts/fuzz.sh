#!/usr/bin/env bash
# Fuzzes the parsers of users' files with libFuzzer, ASan and UBSan.
# Usage: ./run exec scripts/fuzz.sh [SECONDS [PARSER...]]
# Each parser of tests/fuzz/fuzz.cpp, or each one named, runs on one core for SECONDS (120). CLANG
# names the compiler; by default it is the one that .ci/lint installs. An input that fails is left in
# build-fuzz/findings, beside the logs.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

seconds=${1:-120}
build=$PWD/build-fuzz
prefix=$(dirname "$(dirname "$(command -v protoc)")")
flags=(
  -O1 -gline-tables-only "-fsanitize=fuzzer-no-link,address,undefined" -fno-sanitize-recover=all
  # The libraries are GCC's and have no sanitizers, so names and Abseil's layouts must stay theirs.
  "--gcc-toolchain=$prefix" "--sysroot=$prefix/x86_64-conda-linux-gnu/sysroot"
  -fclang-abi-compat=17 -DNDEBUG -DNDEBUG_SANITIZER -DHWY_COMPILE_ONLY_STATIC
)
cmake -S . -B "$build" -G Ninja --log-level=NOTICE -DCMAKE_BUILD_TYPE=Fuzz -DLOCKSTEP_CUDA=OFF \
  "-DCMAKE_CXX_COMPILER=${CLANG:-$PWD/.env/lint/bin/clang++-22}" "-DCMAKE_CXX_FLAGS=${flags[*]}" \
  "-DCMAKE_PREFIX_PATH=$prefix" "-DMPI_HOME=$prefix" "-DCMAKE_PROJECT_INCLUDE=$PWD/tests/fuzz/fuzz.cmake"
nice cmake --build "$build" --target lockstep-fuzz --parallel "$(nproc)"
python tests/fuzz/seeds.py "$build/corpus"

parsers=("${@:2}")
((${#parsers[@]} > 0)) || mapfile -t parsers < <(ls "$build/corpus")
mkdir -p "$build/findings"
scratch=$(mktemp -d -p /dev/shm) # Some parsers sync what they write.
trap 'rm -r "$scratch"' EXIT
cd "$scratch"
# A crash inside LMDB is caught and reported, and what it had allocated is then lost on purpose.
export ASAN_OPTIONS=detect_container_overflow=0:detect_leaks=0 UBSAN_OPTIONS=print_stacktrace=1
status=0
for parser in "${parsers[@]}"; do
  log=$build/findings/$parser.log
  LOCKSTEP_FUZZ=$parser nice "$build/lockstep-fuzz" "$build/corpus/$parser" \
    "-max_total_time=$seconds" -rss_limit_mb=2048 -malloc_limit_mb=1024 -timeout=30 -print_funcs=0 \
    "-artifact_prefix=$build/findings/$parser-" >"$log" 2>&1 || status=1
  echo "$parser: $(tail -n 1 "$log")"
done
exit "$status"
