#!/usr/bin/env bash
# The GPU check: runs each of the device tests in a process of its own, so that one that crashes or
# hangs hides no other, and ends within its time limit.
set -uo pipefail

usage() {
  echo "usage: lockstep-gpu-check [--device cuda|cpu] [--seconds LIMIT] [--filter PATTERN]" >&2
  exit 2
}

device=cuda limit=450 filter='*'
while (($# > 0)); do
  (($# > 1)) || usage
  case $1 in
    --device) device=$2 ;;
    --seconds) limit=$2 ;;
    --filter) filter=$2 ;;
    *) usage ;;
  esac
  shift 2
done
[[ $device =~ ^(cuda|cpu)$ && $limit =~ ^[0-9]+$ ]] || usage

export LOCKSTEP_TEST_DEVICE=$device
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export HOME=${HOME:-$work} # Open MPI needs one.

mapfile -t cases < <(lockstep-device-tests --gtest_list_tests "--gtest_filter=$filter" |
  awk '/^[^ ]+\.( |$)/ { suite = $1 } /^  / { print suite $1 }')
if ((${#cases[@]} == 0)); then
  echo "error: lockstep-device-tests lists no case" >&2
  exit 1
fi

passed=0 skipped=0 left=${#cases[@]} failed=()
for name in "${cases[@]}"; do
  # A case may take a quarter of the limit, if that leaves each later one its turn.
  left=$((left - 1))
  allowed=$((limit - SECONDS - left * limit / ${#cases[@]} / 2))
  allowed=$((allowed > limit / 4 ? limit / 4 : allowed))
  start=$SECONDS
  {
    timeout --kill-after=1 $((allowed > 1 ? allowed : 1)) \
      lockstep-device-tests --gtest_brief=1 "--gtest_filter=$name"
  } </dev/null >"$work/log" 2>&1
  status=$?
  if ((status == 0)) && grep -q '^\[  SKIPPED \]' "$work/log"; then
    verdict=skipped skipped=$((skipped + 1))
  elif ((status == 0)); then
    verdict=ok passed=$((passed + 1))
  else
    case $status in
      1) verdict=FAILED ;;
      124 | 137) verdict="TIMED OUT" ;;
      *) verdict="CRASHED (status $status)" ;;
    esac
    failed+=("$name: $verdict")
  fi
  echo "$name: $verdict in $((SECONDS - start))s"
  ((status == 0)) || cut -c -300 "$work/log" | head -n 200 | sed 's/^/    /'
done

((${#failed[@]} == 0)) || printf '%s\n' "" "Failures:" "${failed[@]}"
echo "$passed passed, ${#failed[@]} failed, $skipped skipped"
((${#failed[@]} == 0))
