#!/usr/bin/env bash
# Usage: gather.sh BIN_DIR
# What bench/gather.sh packs is all that a GPU build takes from the system, besides the compiler's
# own libraries and NVIDIA's, and it is small enough to travel with the checkout.
set -euo pipefail

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
cached() { sed -n "s/^$2:[A-Z]*=//p" "$1/CMakeCache.txt"; }
fail() { echo "$*" >&2 && exit 1; }
cudnn=$(cached "$1/.." ENCODING_CUDNN_INCLUDE_DIR)
[[ -d $cudnn ]] && command -v dpkg >/dev/null || { echo "This needs CUDA and dpkg." && exit 77; }

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
gathered=$scratch/gathered
DNNL_ROOT=$(cached "$1/.." DNNL_ROOT) ENCODING_OFFLINE=1 "$root/bench/gather.sh" "$gathered.tar.gz"
(($(stat -c %s "$gathered.tar.gz") < 32 << 20)) || fail "The archive has grown past 32 MiB."
mkdir "$gathered"
tar -xzf "$gathered.tar.gz" -C "$gathered"

CMAKE_PREFIX_PATH=$gathered cmake -S "$root" -B "$scratch/build" --log-level=ERROR \
  -DENCODING_CUDA=ON -DENCODING_CPU=OFF -DENCODING_MPI=OFF \
  "-DCUDNN_ROOT=$cudnn/.." "-DNCCL_ROOT=$(cached "$1/.." ENCODING_NCCL_INCLUDE_DIR)/.." >/dev/null
# encoding-interact is left out of an offline build.
found=$(grep -E '^ENCODING_\w+_(INCLUDE_DIR|LIBRARY):' "$scratch/build/CMakeCache.txt" |
  grep -vE "^ENCODING_(CUDNN|NCCL|LBFGSB)_|=$gathered/" || true)
[[ -z $found ]] || fail "bench/gather.sh lacks: $found"

sources=("$root"/examples/{{segment,classify,detect3d}/main.cpp,make_shapes.cpp}
  "$root"/include/encoding/cli_precompiled.cpp "$root"/tests/main.cpp)
headers=$(c++ -std=c++20 -M -I "$root/include" -isystem "$gathered/include" "${sources[@]}" |
  tr ' ' '\n' | grep '^/' | xargs realpath -s | grep -vE "^($root|$gathered)/" | sort -u)
packages=$(xargs dpkg --search <<<"$headers" | cut -d: -f1 | sort -u |
  grep -vE '^(libc6-dev|linux-libc-dev|libgcc-.*|libstdc\+\+-.*|libclang-common-.*)$' || true)
[[ -z $packages ]] || fail "bench/gather.sh lacks headers of: $packages"

libraries=$(LD_LIBRARY_PATH=$gathered/lib ldd "$gathered"/lib/*.so | grep '=>' |
  grep -vE "=> $gathered/|\slib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+)\.so" || true)
[[ -z $libraries ]] || fail "bench/gather.sh lacks: $libraries"
