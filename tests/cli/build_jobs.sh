#!/usr/bin/env bash
# The build's count of compilers follows the limits of a container, on made-up hosts.
set -euo pipefail
# shellcheck source=cmake/build_jobs.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../cmake/build_jobs.sh"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/bin"
printf '#!/bin/sh\necho 64\n' >"$scratch/bin/nproc"
chmod +x "$scratch/bin/nproc"
PATH=$scratch/bin:$PATH

expect() { # JOBS GROUPS [FILE=CONTENT...]
  local wanted=$1 host=$scratch/host setting
  rm -rf "$host"
  mkdir -p "$host/proc/self"
  echo "MemAvailable: $((40 << 20)) kB" >"$host/proc/meminfo"
  echo "$2" >"$host/proc/self/cgroup"
  for setting in "${@:3}"; do
    mkdir -p "$(dirname "$host/sys/fs/cgroup/${setting%%=*}")"
    echo "${setting#*=}" >"$host/sys/fs/cgroup/${setting%%=*}"
  done
  [[ $(build_jobs "$host") == "$wanted" ]] || { echo "$(build_jobs "$host") jobs for: $*" && exit 1; }
}

expect 20 0::/ 'cpu.max=max 100000' memory.max=max
expect 4 0::/ 'cpu.max=350000 100000'
expect 3 0::/job/step "job/memory.max=$((7 << 30))" job/step/memory.max=max
expect 1 0::/ "memory.max=$((1 << 30))"
expect 2 4:cpu,cpuacct:/docker/a cpu,cpuacct/cpu.cfs_{quota_us=200000,period_us=100000}
expect 20 4:cpu:/ cpu/cpu.cfs_{quota_us=-1,period_us=100000}
