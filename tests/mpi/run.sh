#!/usr/bin/env bash
# Usage: tests/mpi/run.sh TEST_PROGRAM MPIEXEC
set -euo pipefail
program=$1 mpiexec=$2

expect() { # EXIT_CODE TEXT TEST_CASE LAUNCHER_OPTION...
  local code=0 said
  said=$(timeout 30 "$mpiexec" "${@:4}" "$program" --test-case="$3" 2>&1) || code=$?
  [[ $code == "$1" && $said == *"$2"* ]] && return
  printf '%s\n%s: wanted exit %s and "%s"; got exit %s\n' "$said" "$3" "$1" "$2" "$code"
  exit 1
}

"$program" --test-case=plain
expect 0 "1 passed" "three ranks" -n 3
expect 1 "error: no word from rank 1 for 0.1 s" "silent rank" -n 2
expect 137 "rank 1" "dead rank" -n 3
expect 1 "error: no word from rank 1 for 1 s" "silent rank during a sum" -n 3
expect 137 "rank 1" "dead rank during a sum" -n 3
expect 1 "error: no word from rank 1 for 7 s" "silent rank behind the GPUs' time-out" -n 3
expect 2 "error: rank 1: bad mask" "busy rank" -n 2

if [[ $("$mpiexec" --version) == *") "[45].* ]]; then # Open MPI: only its default binding is undone.
  cores=$(env -u OMP_NUM_THREADS nproc)
  expect 0 "threads=$cores;" threads -n 1
  expect 0 "threads=1;" threads -n 1 --bind-to hwthread
  expect 0 "threads=$cores;" threads -n 1 sh -c '"$@"; exit' script
fi
