#!/usr/bin/env bash
usage="Usage: tests/scripts/check_release.sh BIN_DIR KITTI [RELEASE_BIN_DIR]

Checks that runs which the first release paused go on as they would have there, in all four
programs: with the same held-out images and labels, and so with the same losses. KITTI is a folder in
that benchmark's layout. Without RELEASE_BIN_DIR the release is built first, in build-release/."
set -euo pipefail
(($# == 2 || $# == 3)) || { echo "$usage" >&2 && exit 2; }

release=8c139fb
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
new=$(realpath "$1")
kitti=$(realpath "$2")
old=$(realpath -m "${3:-$root/build-release/build/bin}")
if (($# == 2)); then
  mkdir -p "$root/build-release"
  git -C "$root" archive $release | tar -x -C "$root/build-release"
  "$root/build-release/cmake/setup.sh" -DENCODING_CUDA=OFF -DENCODING_MPI=OFF programs
fi
"$root/cmake/setup.sh" example-make_shapes

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export XDG_CACHE_HOME=$scratch/cache

# Three sets with no val split. In the COCO export a large object comes before a small one that it
# covers, and the category is one of COCO's: the release read both in another way.
"$new/../examples/make_shapes" masks 12 1 48
rm -r masks/{images,masks}/val
mkdir -p classes/{even,odd} export
images='' objects=''
for i in {0..11}; do
  cp "masks/images/train/$i.png" "classes/$( ((i % 2)) && echo odd || echo even)/"
  cp "masks/images/train/$i.png" export/
  images+="${images:+,}{\"id\": $i, \"file_name\": \"$i.png\", \"width\": 48, \"height\": 48}"
  for object in "1 2 44" "2 $((10 + i)) $((20 + i))"; do
    read -r category low high <<<"$object"
    objects+="${objects:+,}{\"image_id\": $i, \"category_id\": $category,
      \"segmentation\": [[$low, $low, $high, $low, $high, $high, $low, $high]]}"
  done
done
echo "{\"images\": [$images], \"annotations\": [$objects], \"categories\":
  [{\"id\": 1, \"name\": \"person\"}, {\"id\": 2, \"name\": \"bicycle\"}]}" >export/result.json

check() { # NAME PROGRAM FLAG...
  local train=("encoding-$2" train "${@:3}" --threads 1 --iters 6)
  {
    "$old/${train[0]}" "${train[@]:1}" --out "$1-whole" &&
      "$old/${train[0]}" "${train[@]:1}" --max-steps 2 --out "$1" &&
      "$new/${train[0]}" train --resume "$1/checkpoint.safetensors" --threads 1
  } 2>"$1.log" || { cat "$1.log" && exit 1; }
  if grep 'training data has changed' "$1.log"; then exit 1; fi
  python3 - "$1" <<'PYTHON'
import json, math, sys
name = sys.argv[1]
def losses(run):
    return [line["loss"] for line in map(json.loads, open(f"{run}/log.jsonl")) if "step" in line]
got, wanted = losses(name), losses(name + "-whole")
if len(got) != 6 or not all(math.isclose(a, b, rel_tol=1e-3) for a, b in zip(got, wanted)):
    sys.exit(f"{name}: the losses are {got}, but were {wanted}")
print(f"{name}: the losses differ by at most {max(abs(a / b - 1) for a, b in zip(got, wanted)):.1e}")
PYTHON
}

small=(--backbone resnet18 --output-stride 16 --crop-size 32 --val-fraction 0.25 --lr 1e-4)
check segment segment --data-root masks --model fcn --base-size 48 "${small[@]}"
check segment-coco segment --data-root export --model fcn --base-size 48 "${small[@]}"
check classify classify --data-root classes --model resnet18 --crop-size 32 --batch-size 4 \
  --val-fraction 0.25 --lr 1e-4
check interact interact --data-root masks --width 16 --batch-size 2 "${small[@]}"
check detect3d detect3d --data-root "$kitti" --range 4,-6.4,-3,16.8,6.4,1 --batch-size 1 --no-val
