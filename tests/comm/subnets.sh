#!/usr/bin/env bash
# Usage: tests/comm/subnets.sh ONE_MACHINE_PROGRAM
# The rendezvous between three hosts, each on a subnet of its own behind a router. As on Debian,
# each resolves its own name to 127.0.1.1. All are namespaces, which end with this script.
set -euo pipefail
program=$(realpath "$1")
PATH=$PATH:/usr/sbin:/sbin

skip() { echo "notice: skipped, since $1" && exit 77; }
if [[ ${2:-} != inside ]]; then
  command -v ip >/dev/null || skip "ip (of iproute2) is not installed"
  private=(unshare --net --mount)
  ((EUID == 0)) || private+=(--map-root-user)
  "${private[@]}" sh -c 'mount -t tmpfs tmpfs /run && ip netns add probe &&
    ip link add probe type veth && echo 1 >/proc/sys/net/ipv4/ip_forward' 2>/dev/null ||
    skip "network namespaces cannot be made here"
  exec "${private[@]}" bash "$0" "$program" inside
fi

mount -t tmpfs tmpfs /run
cd /run
echo 1 >/proc/sys/net/ipv4/ip_forward
echo 'hosts: files' >nsswitch.conf
[[ ! -e /etc/nsswitch.conf ]] || mount --bind nsswitch.conf /etc/nsswitch.conf
subnet=0
for host in first second third; do
  subnet=$((subnet + 1))
  ip netns add $host
  ip link add $host type veth peer name eth0 netns $host
  ip address add 10.0.$subnet.1/24 dev $host
  ip link set $host up
  printf '%s\n' 'link set lo up' "address add 10.0.$subnet.2/24 dev eth0" 'link set eth0 up' \
    "route add default via 10.0.$subnet.1" | ip -netns $host -batch -
  echo "127.0.1.1 $host" >$host.hosts
  [[ $host == first ]] || echo '10.0.1.2 first' >>$host.hosts
done

declare -A jobs_by_host
start() { # HOST URL MACHINES MACHINE GPUS [TIMEOUT]
  ip netns exec "$1" unshare --uts sh -c \
    'hostname $0 && mount --bind $0.hosts /etc/hosts && exec "$@"' \
    "$1" "$program" "${@:2:4}" "${6:-60}" >"$1.said" 2>&1 &
  jobs_by_host[$1]=$!
}
expect() { # EXIT_CODE TEXT HOST...
  local host code
  for host in "${@:3}"; do
    code=0
    wait "${jobs_by_host[$host]}" || code=$?
    [[ $code == "$1" && $(<"$host.said") == *"$2"* ]] && continue
    printf '%s\n%s: wanted exit %s and "%s"; got exit %s\n' "$(<"$host.said")" "$host" "$1" "$2" $code
    exit 1
  done
}

for url in tcp://first:23456 tcp://10.0.1.2:23456; do
  start second $url 3 1 8
  start first $url 3 0 8
  start third $url 3 2 8
  expect 0 "the id of machine 0" first second third
done

url=tcp://first:23456
start first $url 3 0 8
start second $url 3 1 8
start third $url 3 2 4
expect 2 "machine 0 (first) uses 8, and machine 2 (third) uses 4" first second third

# Both can listen, each on its own host.
start second $url 2 0 8
start first $url 2 0 8
expect 2 "0, on first and on second" first second

start first $url 3 0 8 3
start second $url 3 1 8
start third tcp://frist:23456 3 2 8 2
expect 1 "no word from machine 2 at first:23456 for 3 s" first second
expect 1 "machine 2 waits for machine 0 at frist:23456 (" third

# A router that drops packets must not hold a machine past its time-out.
ip route add blackhole 10.0.9.0/24
SECONDS=0
start second tcp://10.0.9.2:23456 2 1 8 1
expect 1 "no word from machine 0 at 10.0.9.2:23456 (no answer)" second
((SECONDS < 30))
echo "The machines met across subnets."
