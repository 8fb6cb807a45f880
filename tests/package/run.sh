#!/usr/bin/env bash
# Usage: tests/package/run.sh BUILD_DIR COMPILER...
# Trains a model outside the checkout, with the library taken in each way.
set -euo pipefail
checkout=$(realpath "$(dirname "$0")/../..")
build=$(realpath "$1")
cached() { sed -n "s/^$1:[A-Z]*=//p" "$build/CMakeCache.txt"; }
dnnl=$(cached DNNL_ROOT)
unset DNNL_ROOT
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -r "$checkout/tests/package" "$scratch/user"
cd "$scratch"

quietly() { "$@" >log 2>&1 || { cat log && return 1; }; }

quietly cmake --install "$build" --prefix installed
quietly cpack --config "$build/CPackConfig.cmake" -B archive
mkdir "moved here"
tar --extract --file archive/*.tar.gz --strip-components=1 --directory "moved here"
quietly diff --recursive --no-dereference installed "moved here"
rm -r installed archive
for program in "moved here"/bin/*; do [[ ! -e $program ]] || quietly "$program" --help; done

nvcc=$(cached CUDAToolkit_NVCC_EXECUTABLE)
if [[ -e "moved here/share/cmake/encoding/cuda.cmake" ]]; then
  quietly cmake -S user -B build -G Ninja -DWAY=find_package "-DCMAKE_CUDA_COMPILER=$nvcc" \
    "-DCMAKE_PREFIX_PATH=$scratch/moved here"
  quietly cmake --build build --target user-gpu
  printf 'find_package with nvcc: '
  build/user-gpu
fi

# The compilers take turns at the ways that build from a checkout, which differ only in how they get
# it, and at those that link encoding::cpu_precompiled.
from_checkout=(FetchContent add_subdirectory)
precompiled=(find_package add_subdirectory)
for compiler in "${@:2}"; do
  for way in find_package "${from_checkout[0]}"; do
    if [[ $way == find_package ]]; then
      options=("-DCMAKE_PREFIX_PATH=$scratch/moved here")
    else
      options=("-DCHECKOUT=$checkout" "-DCOMMIT=$(git -C "$checkout" rev-parse HEAD)")
    fi
    cpu=cpu
    [[ $way != "${precompiled[0]}" ]] || cpu=cpu_precompiled
    rm -rf build
    quietly cmake -S user -B build -G Ninja "-DCMAKE_CXX_COMPILER=$compiler" "-DWAY=$way" \
      "-DCPU=$cpu" "${options[@]}"
    quietly cmake --build build
    build/user 2>/dev/null
    echo "$way with $compiler and encoding::$cpu: trained"
  done
  from_checkout=("${from_checkout[1]}" "${from_checkout[0]}")
  precompiled=("${precompiled[1]}" "${precompiled[0]}")

  flags=()
  [[ ${dnnl:-/usr} == /usr ]] || flags=(-isystem "$dnnl/include" "-L$dnnl/lib" "-Wl,-rpath,$dnnl/lib")
  "$compiler" -std=c++20 -march=native -fopenmp -Wall -Wextra -Werror -Wno-deprecated-declarations \
    "-I$checkout/include" "${flags[@]}" user/*.cpp -ldnnl -lz
  quietly ./a.out
  grep -q "without optimisation" log
  echo "a plain line with $compiler: trained"
done

# The README's line, as it is printed, in a folder that stands for the checkout.
mkdir readme
ln -s "$checkout"/{include,examples,.deps} readme
sed -n '/^g++ /,/[^\\]$/p' "$checkout/README.md" >readme/line.sh
(cd readme && bash -e line.sh && ./a.out >/dev/null)
echo "the README's line: trained"
