#!/usr/bin/env bash
usage="Usage: tests/run.sh [--full] [-DNAME=VALUE...]
       tests/run.sh [--full] tests/FOLDER[/NAME_test.cpp] [DOCTEST_OPTION...]

Installs what is missing, builds, and runs the tests; --full adds the slow ones, and
then runs tests/sanitize.sh --full. One folder or file is built unoptimised in
build-quick/, with warnings as errors."
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
options=()
only=
for argument; do
  case $argument in
    -h | --help) echo "$usage" && exit ;;
    --full) export ENCODING_FULL_TESTS=1 ;;
    -*)
      [[ -n $only || $argument == -D* ]] || { echo "$usage" >&2 && exit 2; }
      options+=("$argument")
      ;;
    *)
      [[ -z $only && -e $argument ]] || { echo "$usage" >&2 && exit 2; }
      only=$(realpath --relative-to="$root/tests" "$argument")
      ;;
  esac
done

if [[ -z $only ]]; then
  "$root/cmake/setup.sh" "${options[@]}" all-tests
  # Two at a time, since much of a test runs on one thread. Idle threads must then not spin.
  OMP_WAIT_POLICY=passive ctest --test-dir "${ENCODING_BUILD_DIR:-$root/build}" --parallel 2 \
    --output-on-failure --no-tests=error
  [[ -n ${ENCODING_FULL_TESTS:-} ]] || exit 0
  unset ENCODING_FULL_TESTS # Unoptimised and sanitized, the slow ones would take hours.
  "$root/tests/sanitize.sh" --full address
  exec "$root/tests/sanitize.sh" thread
fi

name=${only%_test.cpp}
if [[ $name == "$only" ]]; then target=tests-$name; else target=test-${name//\//-}; fi
export ENCODING_BUILD_DIR=$root/build-quick
"$root/cmake/setup.sh" -DCMAKE_BUILD_TYPE=None -DCMAKE_COMPILE_WARNING_AS_ERROR=ON "$target"
cd "$root"
export XDG_CACHE_HOME=$ENCODING_BUILD_DIR/tests/cache
exec "$ENCODING_BUILD_DIR/tests/$target" "${options[@]}"
