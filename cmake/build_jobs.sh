# shellcheck shell=bash
# How many compilers to run at once. It follows include/encoding/comm/cgroup.hpp, which cannot be
# used before anything is built.

# The folders of this process's control groups and of all groups above them.
control_group_folders() {
  local controllers path
  while IFS=: read -r _ controllers path; do
    while :; do
      echo "$1/sys/fs/cgroup/$controllers$path"
      [[ $path == /?* ]] || break
      path=${path%/*}
    done
  done <"$1/proc/self/cgroup"
}

# Usage: build_jobs [ROOT]
# A unit that holds whole models needs up to 2 GiB to compile.
build_jobs() {
  local root=${1:-} folder quota period bytes jobs fit
  jobs=$(env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc)
  fit=$(awk '/^MemAvailable/ { print int($2 / 2097152) }' "$root/proc/meminfo")
  while read -r folder; do
    read -r quota period < <(cat "$folder"/cpu.{max,cfs_quota_us,cfs_period_us} 2>/dev/null | xargs)
    bytes=$(cat "$folder"/memory.{max,limit_in_bytes} 2>/dev/null || true)
    if [[ $quota =~ ^[0-9]+$ ]] && (((quota + period - 1) / period < jobs)); then
      jobs=$(((quota + period - 1) / period))
    fi
    if [[ $bytes =~ ^[0-9]+$ ]] && ((bytes >> 31 < fit)); then fit=$((bytes >> 31)); fi
  done < <(control_group_folders "$root" 2>/dev/null)
  echo $((fit < 1 ? 1 : fit < jobs ? fit : jobs))
}
